"""Protecting a run from signals and from a second run in its work directory."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from pathlib import Path

import filelock
import jax

from restore_jax.errors import UserError


@contextlib.contextmanager
def exclusive(workdir: Path) -> Iterator[None]:
    """Holds an operating-system lock, which a killed process cannot leave behind."""
    workdir.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(workdir / f".lock{jax.process_index()}")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(f"another run is using {workdir}; choose another --workdir") from None
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def deferred_stop() -> Iterator[threading.Event]:
    """Turns Ctrl-C and SIGTERM into an event, so the loop can save. A second Ctrl-C stops."""
    requested = threading.Event()
    in_main = threading.current_thread() is threading.main_thread()
    previous = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM) if in_main}

    def handle(number: int, _: object) -> None:
        requested.set()
        # Schedulers repeat SIGTERM, and that must not cut a save short.
        if number == signal.SIGINT:
            signal.signal(number, previous[signal.SIGINT])

    for number in previous:
        signal.signal(number, handle)
    try:
        yield requested
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
