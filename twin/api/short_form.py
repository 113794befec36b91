"""The refusal of what works only on a site in the short form."""

from __future__ import annotations

from scenarios.files.site import Site


def short_only(site: Site, command: str) -> Site:
    """The site, unless it has `plant`. `command` is what was asked for, such as "twin view"."""
    if site.plant:
        cause = (
            f'{command} works only on a site in the short form so far, and this one has "plant".'
        )
        fix = "These work on it: twin run and its report, check, the studies, serve and points."
        raise site.given.nearest(["plant"]).error("", cause, fix)
    return site
