"""The process's dealings with the operating system."""

import contextlib
import ctypes
import os
import platform
import sys
from collections.abc import Iterator


def cores() -> int:
    """The cores that this process may use, which a scheduler or `taskset` can restrict."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def keep_freed_memory() -> None:
    """Stops glibc from handing large blocks back to the system, for the rest of the process.

    A training step frees and takes the same scratch memory again, and on a CPU the page faults cost
    a third of its time.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max, arena_max = -1, -4, -8
        for option, value in ((trim_threshold, 2**30), (mmap_max, 0), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(option, value)


@contextlib.contextmanager
def muted() -> Iterator[None]:
    """Discards standard error. TensorFlow's native code prints notices that no setting stops."""
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        sys.stderr.flush()
        os.dup2(saved, 2)
        os.close(saved)
