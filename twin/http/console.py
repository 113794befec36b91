"""The routes of the console's page: for the live plant, and for a stored run."""

from __future__ import annotations

import gzip
import hashlib
from collections.abc import Callable, Mapping
from functools import cache

from fastapi import FastAPI, HTTPException, Request, Response

from scenarios.files.site import Site
from viz import page
from viz.drawings import for_console
from viz.summary import sized


def add_console(app: FastAPI, site: Site) -> None:
    """Serve the console of a live plant, whose API the app must have."""

    def resource(path: str) -> bytes | None:
        if path == "console/drawings":
            return page.as_json(for_console(site, sized(site)))
        return page.as_json(page.packed_scene(site)) if path == "console/scene" else None

    _add_page(app, page.served_page("live"), resource)


def replay_app(resources: Mapping[str, bytes]) -> FastAPI:
    """An app that plays what `viz.page.replay_resources` gave. Put a `Guard` in front of it."""
    app = FastAPI(openapi_url=None)
    _add_page(app, page.served_page("replay"), resources.get, "/api/{name}")
    return app


def _add_page(app: FastAPI, html: str, resource: Callable[[str], bytes | None], *more: str) -> None:
    @cache
    def prepared(path: str) -> tuple[bytes, str, str]:
        """A body, compressed, with its media type and its tag. Only what exists is cached."""
        if path in ("", "walk"):
            body, media_type = html.encode(), "text/html"
        elif file := page.assets().get(name := path.removeprefix("static/")):
            body, media_type = page.asset(name).encode(), page.MEDIA_TYPES[file.suffix]
        elif found := resource(path):
            body, media_type = (
                found,
                "application/" + ("octet-stream" if "chunks" in path else "json"),
            )
        else:
            raise HTTPException(404)
        return gzip.compress(body, 6), media_type, f'W/"{hashlib.sha256(body).hexdigest()[:20]}"'

    # Not a coroutine, so that it runs beside the loop that steps the plant.
    def give(request: Request) -> Response:
        body, media_type, tag = prepared(request.url.path.removeprefix("/"))
        # Another site or release may be served on this port next, so the browser must always ask.
        headers = {"ETag": tag, "Cache-Control": "no-cache", "Vary": "Accept-Encoding"}
        if request.headers.get("if-none-match") == tag:
            return Response(status_code=304, headers=headers)
        headers["Content-Security-Policy"] = page.POLICY
        if "gzip" in request.headers.get("accept-encoding", ""):
            return Response(body, 200, headers | {"Content-Encoding": "gzip"}, media_type)
        return Response(gzip.decompress(body), 200, headers, media_type)

    for route in ("/", "/walk", "/static/{name:path}", "/console/{name:path}", *more):
        app.get(route, include_in_schema=False)(give)
