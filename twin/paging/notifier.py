"""One place that pages go to. Its URL holds secrets, so only Apprise is given it."""

from __future__ import annotations

import re
from typing import NamedTuple

from plant.base.errors import InputError

_TIMEOUT = 20.0


class Page(NamedTuple):
    """A message. Its `kind` is one of Apprise's: "info", "success", "warning" or "failure"."""

    title: str
    body: str
    kind: str


class Notifier:
    """`name` is its place among the URLs, and its service."""

    def __init__(self, url: str, number: int) -> None:
        import apprise

        if (service := apprise.Apprise.instantiate(url.strip())) is None:
            fix = "Write it as Apprise does, as in json://127.0.0.1:9000/ or ntfys://HOST/TOPIC."
            if url.strip().lower().startswith("http"):
                fix = "For a webhook, write json:// in place of http://, or jsons:// for https://."
            raise InputError(f"URL {number} is not one that Apprise can use.", fix)
        self.name = f"notifier {number} ({service.service_name})"
        self._apprise = apprise.Apprise(service)

    async def send(self, page: Page) -> str:
        """Why the page was not delivered, or "" if it was."""
        result = await self._apprise.async_notify(
            body=page.body,
            title=page.title,
            notify_type=page.kind,
            body_format="text",
            timeout=_TIMEOUT,
        )
        with result:
            if result:
                return ""
            # Apprise's own words may quote the URL, so only the status is taken from them.
            status = re.search(r"error=([1-5]\d\d)\b", " ".join(map(str, result.logs())))
        return f"it answers {status[1]}" if status else "it cannot be reached, or refuses the page"
