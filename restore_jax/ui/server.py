"""Serving the page to this computer alone."""

import atexit
import contextlib
import os
import sys
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from restore_jax.errors import UserError, require

_LOOPBACK = "127.0.0.1"
_POLICY = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'"
"""The browser asks no other site for anything, whatever a library's scripts may want."""


async def _guard(request: Any, answer: Callable[[Any], Awaitable[Any]]) -> Any:
    """Turns away other sites, which a browser would let post here or take over a host name."""
    from starlette.responses import PlainTextResponse

    if "google.colab" in sys.modules:  # Its own proxy, under another name, is the only way in.
        return await answer(request)
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    is_local = urlsplit(f"//{host}").hostname in (_LOOPBACK, "localhost")
    if not is_local or origin not in (None, f"http://{host}"):
        return PlainTextResponse("This page is for its own computer only.", 403)
    response = await answer(request)
    response.headers["Content-Security-Policy"] = _POLICY
    return response


class Page:
    """The running page. A notebook shows it below the cell.

    Args:
        weights: a work directory or weights file to open on.
        port: by default, the first free one from 7860.
        plugins: files that were run to register models, for the command that the page shows.
    """

    def __init__(
        self,
        weights: str | os.PathLike[str] = "",
        *,
        port: int | None = None,
        plugins: Sequence[str] = (),
    ) -> None:
        os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # Its version check too.
        gradio = require("gradio", extra="ui", purpose="the page")
        from starlette.middleware import Middleware
        from starlette.middleware.base import BaseHTTPMiddleware

        from restore_jax.ui.actions import UPLOADS, Actions
        from restore_jax.ui.album import PHOTOS, RESULTS
        from restore_jax.ui.layout import asset, build_page

        with contextlib.ExitStack() as stack:
            scratch = tempfile.TemporaryDirectory(prefix="limpid-", ignore_cleanup_errors=True)
            root = Path(stack.enter_context(scratch)).resolve()
            stack.callback(os.environ.pop, "GRADIO_TEMP_DIR", None)
            os.environ["GRADIO_TEMP_DIR"] = str(root / UPLOADS)
            actions = Actions(root, plugins)
            blocks = build_page(actions, os.fspath(weights))
            stack.callback(blocks.close, verbose=False)
            stack.callback(actions.close)
            fonts = {
                "font": ["system-ui", "sans-serif"],
                "font_mono": ["ui-monospace", "monospace"],
            }
            try:
                # Each is spelt out, since Gradio would otherwise take it from the environment.
                _, self.url, _ = blocks.launch(
                    server_name=_LOOPBACK, server_port=port, share=False, ssr_mode=False,
                    mcp_server=False, pwa=False, enable_monitoring=False, run_history=False,
                    allowed_paths=[str(root / RESULTS)], blocked_paths=[str(root / PHOTOS)],
                    app_kwargs={"middleware": [Middleware(BaseHTTPMiddleware, dispatch=_guard)]},
                    theme=gradio.themes.Default(primary_hue="blue", **fonts), css=asset("page.css"),
                    footer_links=[], height=860, quiet=True, prevent_thread_lock=True,
                )  # fmt: skip
            except OSError as error:
                raise UserError(f"port {port or 7860} cannot be used; choose another") from error
            self._stack = stack.pop_all()
        atexit.register(self.close)

    def close(self) -> None:
        """Stops the server, and removes every photo and result that it held."""
        self._stack.close()
