"""From a config's data settings to what the training loop consumes."""

import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from input_pipeline import alignment, scenes
from input_pipeline.demo import demo_splits
from input_pipeline.layouts import Splits, read_splits
from input_pipeline.pairing import pair_folders, photos_in
from input_pipeline.resident import resident_batches, room_on_device
from input_pipeline.sampling import Example, Sampler
from input_pipeline.screening import SCREENS
from input_pipeline.store import PairStore
from input_pipeline.stream import streamed_batches
from restore_jax.errors import UserError
from restore_jax.imaging.overview import overview
from restore_jax.pairs import Pair, pair_of_files
from restore_jax.training.batch import Resident, TrainingData
from restore_jax.training.settings import check_choices, is_demo

log = logging.getLogger(__name__)


def _read(root: str, data: ConfigDict, layout: str = "auto") -> Splits:
    return read_splits(Path(root).expanduser(), layout, hold_out=bool(data.validation_fraction))


def _main_splits(config: ConfigDict) -> Splits:
    data = config.data
    if is_demo(config):
        return demo_splits(config.demo.kind)
    if data.tfds:
        from input_pipeline.builders import tfds_splits

        return tfds_splits(data.tfds, manual_dir=data.root, data_dir=data.tfds_dir)
    if data.root and not (data.inputs or data.targets):
        return _read(data.root, data, data.layout)
    if data.inputs and data.targets and not data.root:
        folders = (Path(folder).expanduser() for folder in (data.inputs, data.targets))
        return Splits(pair_folders(*folders), [], [])
    raise UserError("give either data.root, or both data.inputs and data.targets")


def _stored(store: PairStore, splits: Splits, fraction: float) -> tuple[list[int], list[int]]:
    """A set's training and validation pairs. Where it has none for validation, scenes are taken."""
    train, validation = store.add(splits.train), store.add(splits.validation)
    if validation:
        return train, validation
    targets = [store.target_id(index) for index in train]
    showing = dict(zip(targets, train, strict=True))  # Each target once, in order of first use.
    thumbnails = np.stack([overview(store.overviews(index)[1], 16) for index in showing.values()])
    scene = dict(zip(showing, scenes.group_scenes(thumbnails), strict=True))
    held = scenes.hold_out(np.array([scene[target] for target in targets]), fraction)
    return np.array(train)[~held].tolist(), np.array(train)[held].tolist()


def _aligned_extras(extras: dict[str, list[Pair]], main: list[Pair], mode: str) -> Iterable[Pair]:
    target = alignment.histograms(main) if extras and mode != "none" else None
    for name, pairs in extras.items():
        if target is not None:
            gammas = alignment.fit_gammas(alignment.histograms(pairs), target, mode)
            log.info("Gammas for %s: hazy %s, clear %s", name, *gammas.round(3))
            pairs = [alignment.aligned(pair, gammas) for pair in pairs]
        yield from pairs


def _shares(data: ConfigDict) -> list[float]:
    """Each paired set's share of the real pairs, the main one first."""
    try:
        shares = [float(share) for share in data.mix_shares] or [1.0] * (1 + len(data.mix))
    except ValueError:
        shares = []
    if len(shares) != 1 + len(data.mix) or not all(0 < share < np.inf for share in shares):
        raise UserError(
            "data.mix_shares takes a number above 0 for data.root, then one for each of data.mix"
        )
    return [share / sum(shares) for share in shares]


def _epoch(groups: list[list[Example]], shares: list[float]) -> list[Example]:
    """One pass over the data, with each group repeated until it has about its share."""
    filled = [(group, share) for group, share in zip(groups, shares, strict=True) if group]
    length = max(len(group) / share for group, share in filled) * (5 if len(filled) > 2 else 1)
    return [x for group, share in filled for x in group * round(length * share / len(group))]


def load_training_data(config: ConfigDict, scratch: Path) -> TrainingData:
    """Pairs, checks and decodes all the data, so that a bad file is named before training."""
    data = config.data
    check_choices(data, align=alignment.MODES, clean_screen=tuple(SCREENS))
    shares = [share * (1 - data.clean_share) for share in _shares(data)] + [data.clean_share]
    sets = [_main_splits(config), *(_read(root, data) for root in data.mix)]
    for root, splits in zip((data.root, *data.mix), sets, strict=True):
        if not splits.train:
            raise UserError(f"{root} has no training pairs")
    extras = {root: read_splits(Path(root).expanduser()).train for root in data.extra}
    clean_photos = [item for f in data.clean for item in photos_in(Path(f).expanduser()).items()]

    store = PairStore(scratch, 2 * config.model.overview)
    train, held = zip(*(_stored(store, s, data.validation_fraction) for s in sets), strict=True)
    validation = [store.pair(index, n) for n, indices in enumerate(held) for index in indices]
    main = [store.pair(index) for index in train[0]]
    train[0].extend(store.add(_aligned_extras(extras, main, data.align)))
    clean = store.add([pair_of_files(name, path, path) for path, name in clean_photos], clean=True)
    suitable = [i for i in clean if SCREENS[data.clean_screen](store.overviews(i)[0])]
    log.info("%d training pairs, %d validation pairs", sum(map(len, train)), len(validation))
    if clean:
        log.info("%d of %d clean photos pass data.clean_screen", len(suitable), len(clean))

    groups = [[(index, True) for index in indices] for indices in train]
    epoch = _epoch([*groups, [(index, False) for index in suitable]], shares)

    sizes = np.array([[image.shape[:2] for image in store.images(index)] for index, _ in epoch])
    source = store, epoch, Sampler(epoch, sizes, config)
    held_there = resident_batches(*source, room=room_on_device())
    batches, resident = held_there or (streamed_batches(*source), Resident())
    return TrainingData(batches, validation, store.fingerprint, resident)
