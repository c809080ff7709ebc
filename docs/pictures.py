"""Renews the manual's two pictures: `python -m docs.pictures`. It needs `chromium` on the path."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from steelyard import Client
from steelyard.app.cli.demo import write_tables
from tests.service import running_service

DOCS = Path(__file__).parent
WIDTH = 1040
FLAGS = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"


def photograph(page, url, last_section, path):
    """The page from its top to the end of the section with that heading."""
    page.goto(url)
    box = page.locator("section", has=page.get_by_role("heading", name=last_section)).last.bounding_box()
    clip = {"x": 0, "y": 0, "width": WIDTH, "height": box["y"] + box["height"] + 16}
    page.screenshot(path=path, clip=clip, full_page=True)


def renew(folder):
    write_tables(folder)
    old, new, report = folder / "old.csv", folder / "new.csv", folder / "report.html"
    with running_service(folder) as service, Client(service.url) as client, sync_playwright() as playwright:
        trained = client.train(old, new, label="churn")
        client.download_report(client.weigh(old, new, outcomes=["churn"]), report)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS.split())
        page = browser.new_page(viewport={"width": WIDTH, "height": 800})
        photograph(page, f"{service.url}/jobs/{trained.id}", "How its answers work", DOCS / "browser.png")
        photograph(page, report.as_uri(), "The columns that differ most", DOCS / "reference" / "report.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        renew(Path(name))
