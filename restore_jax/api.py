"""Restoring a file or its bytes from Python, as the command line does.

>>> restore("night.jpg").path
>>> restore(upload, command="enhance", exposure=0.5).data
"""

import functools
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import dehaze_jax  # noqa: F401  (Importing a package registers its models.)
import limpid_jax  # noqa: F401
from restore_jax.errors import UserError, check_choice
from restore_jax.inference.automatic import ACTIONS, Automatic
from restore_jax.inference.controls import make_controls
from restore_jax.inference.restorer import Restorer
from restore_jax.media.files import AnyRestorer, restore_file, write_restored
from restore_jax.media.jobs import Job, plan_jobs
from restore_jax.media.options import COMMANDS, Options
from restore_jax.media.outcome import Progress, State
from restore_jax.models.weights import Location, read_weights


class Result(NamedTuple):
    """What `restore` did."""

    path: Path | None
    """The file that was written, if any."""
    data: bytes | None
    """The result's bytes, if no file was written."""
    state: State
    actions: tuple[str, ...]
    """Which of "brightened" and "dehazed" `auto` chose."""
    notes: Sequence[str]


@functools.cache
def _shipped(task: str) -> Restorer:
    return Restorer.load(task)


def load_restorer(command: str, weights: Sequence[Location] = ()) -> AnyRestorer:
    """What a command restores with. For `auto`, each of `weights` does its own task's work."""
    if task := COMMANDS[command].task:
        return Restorer.load(weights[-1], task=task) if weights else _shipped(task)
    workers: dict[str, Restorer] = {}
    for location in weights:
        found = read_weights(location)
        if (action := ACTIONS[found.config["task"]]) in workers:
            raise UserError(f"{location} is a second {found.config['task']} model; give only one")
        workers[action] = Restorer.of(found)
    return Automatic({action: _shipped(task) for task, action in ACTIONS.items()}, workers)


def restore(
    source: Location | bytes | bytearray | memoryview,
    output: Location | None = None,
    *,
    command: str = "auto",
    weights: Location | Sequence[Location] = (),
    format: str | None = None,
    quality: int | None = None,
    strip_metadata: bool = False,
    ensemble: bool = False,
    overwrite: bool = False,
    progress: Progress = lambda *_: None,
    **controls: float | None,
) -> Result:
    """Restores one photo or clip. The keywords are the command line's options.

    Args:
        source: a file's path, or its bytes.
        output: a file or a folder. Without one, a path's result goes beside it, and that of bytes
            is returned.
        command: "auto", "enhance" or "dehaze".
        progress: takes a clip's frames done and its frames in all. It may raise to cancel.
    """
    check_choice("command", command, COMMANDS)
    options = Options(
        controls=make_controls(**controls),
        ensemble=ensemble,
        quality=quality,
        strip_metadata=strip_metadata,
        overwrite=overwrite,
    )
    locations = [weights] if isinstance(weights, str | os.PathLike) else weights

    def run(path: Path, *, to_bytes: bool) -> Result:
        job = _only_job(path, output, COMMANDS[command].tag, format)
        restorer = load_restorer(command, locations)
        restorer.check(options.controls)
        outcome = (write_restored if to_bytes else restore_file)(restorer, job, options, progress)
        result = Result(job.output, None, outcome.state, outcome.actions, outcome.notes)
        return result._replace(path=None, data=job.output.read_bytes()) if to_bytes else result

    if isinstance(source, str | os.PathLike):
        return run(Path(source).expanduser(), to_bytes=False)
    if not isinstance(source, bytes | bytearray | memoryview):
        raise UserError(f"expected a path or a file's bytes, not {type(source).__name__}")
    with tempfile.TemporaryDirectory(prefix="limpid-") as scratch:
        path = Path(scratch, "input" + _clip_suffix(bytes(source[:64])))
        path.write_bytes(source)
        try:
            return run(path, to_bytes=output is None)
        except UserError as error:
            raise UserError(str(error).replace(str(path), "the input")) from error


def _only_job(source: Path, output: Location | None, tag: str, format: str | None) -> Job:
    if source.is_dir():
        raise UserError(f"{source} is a folder; restore its files one at a time")
    place = None if output is None else os.fspath(output)
    return plan_jobs([source], place, tag=tag, format=format and format.lower()).jobs[0]


def _clip_suffix(head: bytes) -> str:
    """The extension that keeps a clip in its container. A photo's content is enough for that."""
    if head[4:8] == b"ftyp":
        return ".mov" if head[8:10] == b"qt" else ".mp4"
    return ".webm" if head.startswith(b"\x1aE\xdf\xa3") and b"webm" in head else ""
