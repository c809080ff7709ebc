import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browsing import KEY

FLAGS = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"

expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        pytest.skip("Chromium is not on PATH.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS.split())
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def tab(browser):
    tab = browser.new_page(http_credentials={"username": "", "password": KEY})
    tab.set_default_timeout(90_000)
    tab.on("dialog", lambda dialog: dialog.accept())
    return tab


@pytest.fixture
def page(tab):
    """Fails the test if a script fails, a page breaks its own policy, or it fetches from elsewhere."""
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda said: "Failed to load resource" in said.text or faults.append(said.text),
        "request": lambda sent: (
            sent.url.startswith(("http://127.0.0.1:", "file:")) or faults.append(sent.url)
        ),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield tab
    tab.goto("about:blank")
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not faults
