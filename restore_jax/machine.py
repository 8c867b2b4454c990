"""The process's dealings with the operating system."""

import contextlib
import os
import sys
from collections.abc import Iterator


def cores() -> int:
    """The cores that this process may use, which a scheduler or `taskset` can restrict."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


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
