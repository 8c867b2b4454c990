"""The entry point. It imports a command only once chosen, so that help and mistakes are instant."""

import atexit
import gc
import importlib
import logging
import os
import signal
import sys
import warnings
from collections.abc import Sequence

import platformdirs

from restore_jax.cli.arguments import parse
from restore_jax.errors import UserError, printable


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(record.getMessage())


def _prepare() -> None:
    """Shows our messages but not our libraries', and keeps compiled models between runs."""
    # Importing and tracing make many objects and little garbage. Searching them, on the way and
    # again on leaving, would take a quarter of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("VIPS_WARNING", "0")
    os.environ.setdefault("SVT_LOG", "0")
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    handler = logging.StreamHandler()
    handler.setFormatter(_Plain())
    for package in ("restore_jax", "input_pipeline", "limpid_jax", "dehaze_jax"):
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(logging.INFO)
    for library in ("absl", "jax", "pyvips", "tifffile", "huggingface_hub", "tensorflow"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    # It warns of a fall back from an accelerator to the CPU, which is many times slower.
    backends = logging.getLogger("jax._src.xla_bridge")
    backends.handlers, backends.propagate = [handler], False
    backends.setLevel(logging.WARNING)
    try:
        cache = platformdirs.user_cache_path("limpid")
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return  # A read-only home costs a compilation, no more.
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.05")


def _terminate(number: int, _: object) -> None:
    """Unwinds as Ctrl-C does, so that no partial file is left."""
    raise KeyboardInterrupt(number)


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command and returns the exit status."""
    arguments = parse(sys.argv[1:] if argv is None else list(argv))
    _prepare()
    previous = signal.signal(signal.SIGTERM, _terminate)
    try:
        importlib.import_module(f"restore_jax.cli.{arguments.module}").run(arguments)
    except (UserError, OSError) as error:
        print(f"limpid: {printable(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as interrupt:
        print("limpid: interrupted", file=sys.stderr)
        return 128 + (signal.SIGTERM if signal.SIGTERM in interrupt.args else signal.SIGINT)
    finally:
        signal.signal(signal.SIGTERM, previous)
    return 0
