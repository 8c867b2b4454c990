"""limpid ui."""

import argparse
import contextlib
import logging
import signal
import time
import webbrowser

from restore_jax.cli.restore import check_weights_exist
from restore_jax.errors import UserError
from restore_jax.ui.server import Page

log = logging.getLogger(__name__)


def run(arguments: argparse.Namespace) -> None:
    if arguments.port is not None and not 0 < arguments.port < 2**16:
        raise UserError(f"--port must be from 1 to 65535, not {arguments.port}")
    check_weights_exist([arguments.weights])

    # Imported late, so that a mistake above is reported without waiting for JAX.
    import jax

    from restore_jax.cli.models import kept_traces, register_plugins
    from restore_jax.devices import describe_devices

    register_plugins(arguments.plugin)
    if hasattr(signal, "SIGHUP"):  # Closing the terminal cleans up too.
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    plugins = [str(path.absolute()) for path in arguments.plugin]
    page = Page(arguments.weights, port=arguments.port, plugins=plugins)
    traces = kept_traces(arguments.plugin)
    with traces, contextlib.closing(page), contextlib.suppress(KeyboardInterrupt):
        device = describe_devices(jax.local_devices()[:1])
        log.info("Open %s (on %s). Ctrl-C stops it.", page.url, device)
        if not arguments.no_browser:
            webbrowser.open(page.url)
        while True:
            time.sleep(60)
