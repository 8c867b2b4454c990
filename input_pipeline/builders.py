"""TFDS builders over manually downloaded files. They pair files as the folder reader does."""

import contextlib
import functools
import hashlib
import io
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from input_pipeline.layouts import Splits, read_splits
from input_pipeline.tensorflow_setup import tensorflow_datasets
from restore_jax.errors import UserError
from restore_jax.imaging.types import Pixels
from restore_jax.pairs import Pair
from restore_jax.photos.formats import visible_files
from restore_jax.photos.photo import Photo
from restore_jax.photos.reading import decode_png
from restore_jax.photos.writing import encode
from restore_jax.threads import ordered_map

tfds = tensorflow_datasets()


def _files_digest(folder: Path) -> str:
    """Names and sizes, to notice that a prepared data set is out of date."""
    files = [
        (path.relative_to(folder).parts, path.stat().st_size) for path in visible_files(folder)
    ]
    return hashlib.sha256(ascii(files).encode()).hexdigest()


class PairedFolder(tfds.core.GeneratorBasedBuilder):  # type: ignore[name-defined,misc]
    """Any paired folder. `input` and `target` are PNG bytes, 8 or 16 bits as the source was."""

    VERSION = tfds.core.Version("1.0.0")
    MANUAL_DOWNLOAD_INSTRUCTIONS = "Give the data set's unpacked folder as manual_dir."
    LAYOUT = "auto"

    def _info(self) -> Any:
        features = {name: tfds.features.Text() for name in ("name", "input", "target")}
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("input", "target"),
            disable_shuffling=True,
            metadata=tfds.core.MetadataDict(),
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        source = Path(dl_manager.manual_dir)
        splits = {
            k: pairs for k, pairs in read_splits(source, self.LAYOUT)._asdict().items() if pairs
        }
        self.info.metadata["files"] = _files_digest(source)
        self.info.metadata.update({k: [pair.name for pair in pairs] for k, pairs in splits.items()})
        return {k: self._generate_examples(pairs) for k, pairs in splits.items()}

    def _generate_examples(self, pairs: list[Pair]) -> Iterator[tuple[int, dict[str, Any]]]:
        def example(pair: Pair) -> dict[str, Any]:
            degraded, target = (encode(Photo(image), "png") for image in pair.load())
            return {"name": pair.name.encode(errors="replace"), "input": degraded, "target": target}

        return enumerate(ordered_map(example, pairs))


class LolV1(PairedFolder):
    """LOL-v1 (Wei et al., 2018), with twenty scenes of our485 as the validation split."""

    LAYOUT = "lol"


class OHaze(PairedFolder):
    """O-HAZE (Ancuti et al., 2018)."""

    LAYOUT = "o-haze"


class DenseHaze(PairedFolder):
    """Dense-Haze (Ancuti et al., 2019)."""

    LAYOUT = "dense-haze"


class NhHaze20(PairedFolder):
    """NH-HAZE, from the NTIRE 2020 challenge."""

    LAYOUT = "nh-haze20"


class NhHaze21(PairedFolder):
    """NH-HAZE, from the NTIRE 2021 challenge."""

    LAYOUT = "nh-haze21"


class NhHaze23(PairedFolder):
    """NH-HAZE, from the NTIRE 2023 challenge."""

    LAYOUT = "nh-haze23"


BUILDERS = {builder.name: builder for builder in (PairedFolder, *PairedFolder.__subclasses__())}


def tfds_splits(name: str, *, manual_dir: str, data_dir: str) -> Splits:
    """Prepares a data set from `manual_dir`, if given, and reads it from `data_dir`.

    Each pair can be loaded once.
    """
    if name not in BUILDERS:
        raise UserError(f"data.tfds must be one of {', '.join(BUILDERS)}, not {name!r}")
    if not data_dir:
        raise UserError("data.tfds needs data.tfds_dir, the folder for the prepared data set")
    tfds.disable_progress_bar()
    builder = BUILDERS[name](data_dir=str(Path(data_dir).expanduser()), file_format="tfrecord")
    if manual_dir:
        _prepare(builder, Path(manual_dir).expanduser())
    elif not builder.is_prepared():
        raise UserError(f"{data_dir} has no prepared {name}; give data.root to prepare it from")
    return Splits(*(_pairs(builder, split) for split in Splits._fields))


def _prepare(builder: PairedFolder, source: Path) -> None:
    read_splits(source, builder.LAYOUT)  # TFDS would wrap our messages in its own.
    download = tfds.download.DownloadConfig(manual_dir=source, try_download_gcs=False)
    with contextlib.redirect_stdout(io.StringIO()):
        builder.download_and_prepare(download_config=download)
    if builder.info.metadata["files"] != _files_digest(source):
        raise UserError(
            f"{builder.data_dir} was prepared from other files than those in {source}; "
            "delete it or choose another data.tfds_dir"
        )


def _pairs(builder: PairedFolder, split: str) -> list[Pair]:
    """Records are read in order, and only a few are held: load the pairs in order too."""
    if split not in builder.info.splits:
        return []
    names = builder.info.metadata[split]
    records = enumerate(builder.as_dataset(split=split).as_numpy_iterator())
    ahead: dict[int, Any] = {}
    lock = threading.Lock()

    def load(index: int) -> tuple[Pixels, Pixels]:
        with lock:
            while index not in ahead:
                ahead.update([next(records)])
            record = ahead.pop(index)
        return decode_png(record["input"]), decode_png(record["target"])

    return [Pair(name, functools.partial(load, index)) for index, name in enumerate(names)]
