"""The page that stands in for the console on a site with `plant`, in Chromium."""

from playwright.sync_api import expect

from tests.twin.served import serve
from tests.viz.browser import browser, visit  # noqa: F401


def test_it_says_so_and_leads_to_what_works(visit):  # noqa: F811
    with serve("colo") as server:
        for path in ("/walk", "/"):
            page = visit(server.url + path)
            expect(page.locator("h1")).to_have_text("colo is being served, without a console")
        links = page.locator("a").evaluate_all("all => all.map(a => a.href)")
        assert {f"{server.url}/{each}" for each in ("docs", "api/alarms", "api/points")} <= set(
            links
        )
        assert {server.http.get(link).status_code for link in links} == {200}
