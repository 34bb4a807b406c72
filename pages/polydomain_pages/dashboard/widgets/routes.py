"""The dashboard's HTTP routes: plotly.js from the installed plotly package, and the hints and previews for Z.

The server imports this module before it listens, so it must not import the engine.
"""

import gzip
import json
import secrets
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from typing import Any, Protocol
from weakref import WeakValueDictionary

import streamlit as st
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

_PLOTLY_PATH = f"plotly-{version('plotly')}.js"
"""It contains the version, so browsers may cache the file indefinitely."""

APP_URL_EXPRESSION = 'performance.getEntriesByType("navigation")[0].name'
"""JavaScript for the document's initial URL. Like Streamlit's own assets, the routes are addressed relative to it,
which is correct under ``server.baseUrlPath`` and behind a proxy that strips a prefix."""

PLOTLY_IMPORT_EXPRESSION = f"import(new URL({json.dumps(_PLOTLY_PATH)}, {APP_URL_EXPRESSION}))"
"""JavaScript that loads plotly.js into ``window.Plotly``."""


def _register_source[Source](sources: WeakValueDictionary[str, Source], source: Source) -> str:
    token = secrets.token_hex(16)
    sources[token] = source
    return token


class HintSource(Protocol):
    """The hints for one Z in one tab."""

    is_ready: bool

    def generate_hints(self, rows: slice, columns: slice) -> Iterator[tuple[int, int, float]]:
        """Yield (row, column, relative change of the loss) for the cells in ``rows`` and ``columns``."""


_hint_sources: WeakValueDictionary[str, HintSource] = WeakValueDictionary()


def register_hint_source(source: HintSource) -> str:
    """Serve ``source`` for as long as the caller references it. Return its path, which cannot be guessed."""
    return f"cell-hints/{_register_source(_hint_sources, source)}"


def _stream_hints(request: Request) -> Response:
    """Send one server-sent event per cell. Starlette stops the iteration when the browser closes the stream."""
    parameters = request.path_params
    source = _hint_sources.get(parameters["token"])
    if source is None:
        return Response(status_code=404)
    rows, columns = (slice(parameters[f"start_{axis}"], parameters[f"end_{axis}"]) for axis in ("row", "column"))

    def generate_events() -> Iterator[str]:
        yield "retry: 200\n\n"  # the browser reconnects after 200 ms if the stream ends without "done"
        if source.is_ready:
            yield from (f"data: {json.dumps(hint)}\n\n" for hint in source.generate_hints(rows, columns))
            yield "event: done\ndata:\n\n"

    return StreamingResponse(generate_events(), media_type="text/event-stream", headers={"Cache-Control": "no-store"})


class PreviewSource(Protocol):
    """The charts of one tab."""

    def compute_preview(self, action: dict[str, Any]) -> dict[str, Any]:
        """Return the charts that ``action``, an edit of Z, leads to."""


_preview_sources: WeakValueDictionary[str, PreviewSource] = WeakValueDictionary()


def register_preview_source(source: PreviewSource) -> str:
    """Like ``register_hint_source``, for previews."""
    return f"chart-preview/{_register_source(_preview_sources, source)}"


async def _send_preview(request: Request) -> Response:
    source = _preview_sources.get(request.path_params["token"])
    if source is None:
        return Response(status_code=404)
    return JSONResponse(await run_in_threadpool(source.compute_preview, await request.json()))


@cache
def _compress_plotly() -> bytes:
    """Compress plotly.js once. Streamlit's middleware would do so for each request."""
    return gzip.compress((files("plotly") / "package_data" / "plotly.min.js").read_bytes(), compresslevel=4)


def _send_plotly(_request: Request) -> Response:
    headers = {"Content-Encoding": "gzip", "Cache-Control": "public, max-age=31536000, immutable"}
    return Response(_compress_plotly(), media_type="text/javascript", headers=headers)


def create_routes() -> list[Route]:
    """Return the routes that ``st.App`` needs for the dashboard."""
    base_path = f"/{st.get_option('server.baseUrlPath').strip('/')}".rstrip("/")
    cell_range = "{start_row:int}/{end_row:int}/{start_column:int}/{end_column:int}"
    return [
        Route(f"{base_path}/{_PLOTLY_PATH}", _send_plotly),
        Route(f"{base_path}/cell-hints/{{token}}/{cell_range}", _stream_hints),
        Route(f"{base_path}/chart-preview/{{token}}", _send_preview, methods=["POST"]),
    ]
