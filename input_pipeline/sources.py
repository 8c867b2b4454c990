"""From a config's data settings to what the training loop consumes."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from input_pipeline import alignment, scenes
from input_pipeline.demo import demo_splits
from input_pipeline.layouts import Splits, read_splits
from input_pipeline.pairing import pair_folders, photos_in
from input_pipeline.store import PairStore
from restore_jax.errors import UserError
from restore_jax.imaging.overview import overview
from restore_jax.pairs import Pair, pair_of_files
from restore_jax.training.batch import Batch, TrainingData
from restore_jax.training.settings import check_choices, is_demo

log = logging.getLogger(__name__)


def _main_splits(config: ConfigDict) -> Splits:
    data = config.data
    if is_demo(config):
        return demo_splits(config.demo.kind)
    if data.tfds:
        from input_pipeline.builders import tfds_splits

        return tfds_splits(data.tfds, manual_dir=data.root, data_dir=data.tfds_dir)
    if data.root and not (data.inputs or data.targets):
        return read_splits(Path(data.root).expanduser(), data.layout)
    if data.inputs and data.targets and not data.root:
        folders = (Path(folder).expanduser() for folder in (data.inputs, data.targets))
        return Splits(pair_folders(*folders), [], [])
    raise UserError("give either data.root, or both data.inputs and data.targets")


def _split_scenes(
    store: PairStore, train: list[int], fraction: float
) -> tuple[list[int], list[int]]:
    thumbnails = np.stack([overview(store.overviews(index)[1], 16) for index in train])
    held = scenes.hold_out(scenes.group_scenes(thumbnails), fraction)
    return np.array(train)[~held].tolist(), np.array(train)[held].tolist()


def _aligned_extras(extras: dict[str, list[Pair]], main: list[Pair], mode: str) -> Iterable[Pair]:
    target = alignment.histograms(main) if extras and mode != "none" else None
    for name, pairs in extras.items():
        if target is not None:
            gammas = alignment.fit_gammas(alignment.histograms(pairs), target, mode)
            log.info("Gammas for %s: hazy %s, clear %s", name, *gammas.round(3))
            pairs = [alignment.aligned(pair, gammas) for pair in pairs]
        yield from pairs


def _mixed(paired: list[int], clean: list[int], share: float) -> list[tuple[int, bool]]:
    """One pass over the data, with whichever list is short of its share repeated."""
    ratio = len(clean) / len(paired) * (1 - share) / share if clean else 1
    pairs = [(index, True) for index in paired] * max(1, round(ratio))
    return pairs + [(index, False) for index in clean] * max(1, round(1 / ratio))


def load_training_data(config: ConfigDict, scratch: Path) -> TrainingData:
    """Pairs, checks and decodes all the data, so that a bad file is named before training."""
    data = config.data
    check_choices(data, align=alignment.MODES)
    splits = _main_splits(config)
    if not splits.train:
        raise UserError(f"{data.root} has no training pairs")
    extras = {root: read_splits(Path(root).expanduser()).train for root in data.extra}
    clean_photos = [item for f in data.clean for item in photos_in(Path(f).expanduser()).items()]

    store = PairStore(scratch, 2 * config.model.overview)
    train, validation = store.add(splits.train), store.add(splits.validation)
    if not validation:
        train, validation = _split_scenes(store, train, data.validation_fraction)
    train += store.add(_aligned_extras(extras, [store.pair(i) for i in train], data.align))
    clean = store.add([pair_of_files(name, path, path) for path, name in clean_photos])
    log.info("%d training pairs, %d validation pairs", len(train), len(validation))

    epoch = _mixed(train, clean, data.clean_share)

    def batches(first_step: int, host: int, hosts: int) -> Iterator[Batch]:
        from input_pipeline.stream import training_batches

        return training_batches(store, epoch, config, first_step=first_step, host=host, hosts=hosts)

    return TrainingData(batches, [store.pair(index) for index in validation], store.fingerprint)
