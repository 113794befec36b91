"""The console's routes."""

from __future__ import annotations

from fastapi import FastAPI
from fastapi.responses import RedirectResponse

from scenarios.files.site import Site


def add_console(app: FastAPI, site: Site) -> None:
    """Lead from / to the API's own page."""
    app.get("/", include_in_schema=False)(lambda: RedirectResponse("/docs"))
