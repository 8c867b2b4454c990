"""Protecting a run from signals and from a second run in its work directory."""

import contextlib
import errno
import signal
import threading
from collections.abc import Iterator
from pathlib import Path

import filelock
import jax

from restore_jax.errors import UserError

_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_LEASE_SECONDS = 20.0


def _acquire(workdir: Path) -> filelock.BaseFileLock:
    host = jax.process_index()
    try:
        lock: filelock.BaseFileLock = filelock.FileLock(
            workdir / f".lock{host}", fallback_to_soft=False
        )
        lock.acquire(blocking=False)
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        # filelock's own fallback is a marker file, which outlives a run killed on another host.
        lock = filelock.SoftFileLease(workdir / f".lease{host}", lease_duration=_LEASE_SECONDS)
        lock.acquire(timeout=1.5 * _LEASE_SECONDS)
    return lock


@contextlib.contextmanager
def exclusive(workdir: Path) -> Iterator[None]:
    """Holds a lock that ends with the process: the system's, or else a lease that it renews."""
    workdir.mkdir(parents=True, exist_ok=True)
    try:
        lock = _acquire(workdir)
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
