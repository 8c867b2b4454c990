"""One visitor's photos and results, in a folder that goes when they do."""

import itertools
import secrets
import shutil
import threading
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from restore_jax.errors import UserError
from restore_jax.media.files import AnyRestorer, write_restored
from restore_jax.media.jobs import Job, plan_jobs
from restore_jax.media.options import COMMANDS
from restore_jax.media.outcome import Outcome
from restore_jax.photos.headers import check_header
from restore_jax.ui.preview import Preview
from restore_jax.ui.settings import Settings

PHOTOS, RESULTS = "photos", "results"


class Album:
    """Photos by name. Only the one on show is held decoded.

    Attributes:
        look: the centre and size of the view at 100%, or None for the whole photo.
    """

    def __init__(self, root: Path) -> None:
        token = secrets.token_hex(16)  # A result's address cannot be guessed.
        self._photos, self._results = root / PHOTOS / token, root / RESULTS / token
        self._photos.mkdir(parents=True)
        self.names: list[str] = []
        self.look: tuple[float, float, int, int] | None = None
        self.cancelled, self.lock = threading.Event(), threading.Lock()
        self._open: dict[str, Preview] = {}

    def add(self, upload: Path, name: str) -> str:
        """Takes an uploaded file, and returns its name here, which no other photo has."""
        wanted = PurePath(PurePath(name).name or "photo")
        numbered = (f"{wanted.stem} ({n}){wanted.suffix}" for n in itertools.count(2))
        name = next(n for n in itertools.chain([wanted.name], numbered) if not self._has(n))
        path = Path(shutil.copyfile(upload, self._photos / name))
        try:
            check_header(path)
        except UserError:
            path.unlink()
            raise
        self.names.append(name)
        return name

    def _has(self, name: str) -> bool:
        return (self._photos / name).exists()

    def remove(self, name: str) -> None:
        """Forgets a photo."""
        self.names.remove(name)
        self._open.pop(name, None)
        (self._photos / name).unlink()

    def preview(self, name: str) -> Preview:
        """Opens a photo, unless it is the one on show."""
        if name not in self._open:
            self._open.clear()
            self._open[name], self.look = Preview(self._path(name)), None
        return self._open[name]

    def _path(self, name: str) -> Path:
        if name not in self.names:
            raise UserError("that photo is no longer here; drop it in again")
        return self._photos / name

    def restore(
        self, names: Sequence[str], restorer: AnyRestorer, settings: Settings
    ) -> Iterator[tuple[Job, Outcome | Exception]]:
        """Writes each result in turn, at full size, in place of those of the last download."""
        self.drop_results()
        self._results.mkdir(parents=True)
        tag, sources = COMMANDS[settings.command].tag, [*map(self._path, names)]
        for job in plan_jobs(sources, f"{self._results}/", tag=tag, format=settings.format).jobs:
            job = job._replace(output=job.output.with_stem(f"{job.output.stem}_{tag}"))
            try:
                yield job, write_restored(restorer, job, settings.options)
            except (UserError, OSError, MemoryError) as error:
                yield job, error

    def pack(self, results: Sequence[Path]) -> Path:
        """Moves results into a ZIP file."""
        path = self._results / "limpid.zip"
        with zipfile.ZipFile(path, "w") as archive:
            for result in results:
                archive.write(result, result.name)
                result.unlink()
        return path

    def describe(self, error: Exception) -> str:
        """An error's message, with photos called by their names."""
        text = str(error) or "out of memory"
        for folder in (self._photos, self._results):
            text = text.replace(str(folder / "_")[:-1], "")
        return text

    def drop_results(self) -> None:
        """Removes what was written for a download."""
        shutil.rmtree(self._results, ignore_errors=True)

    def close(self) -> None:
        """Stops any work, and removes every file."""
        self.cancelled.set()
        self.drop_results()
        shutil.rmtree(self._photos, ignore_errors=True)
