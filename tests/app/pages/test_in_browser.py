import io
import shutil

import numpy as np
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.service import running_service
from tests.tables import customers, endless_job, quick_job

FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
)
SCRIPT, FORMULA, CJK = "<script>alert(1)</script>", "$x$ & $\\frac{$", "年齢 \U0001f600"
IMAGE = '"><img src=x>'


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        pytest.skip("Chromium is not on PATH.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=[*FLAGS.split(), "--disable-sync"])
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """Fails the test if a page fetches anything, or breaks its own Content-Security-Policy."""
    page, faults = browser.new_page(http_credentials={"username": "", "password": "secret"}), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
    yield page
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def hostile(service):
    """A boosting job whose every name is markup, a formula or in another script."""

    def upload(count, shift):
        rows = [
            {
                CJK: row["age"],
                SCRIPT: row["spend"],
                FORMULA: [FORMULA, "</svg><b>", CJK, "bell\x07"][at % 4],
                "key": f"{IMAGE}{at}",
                IMAGE: row["churn"],
            }
            for at, row in enumerate(customers(count, shift, seed=count))
        ]
        return service.upload(rows, name=f"{SCRIPT}{count}")

    tables = {"source": upload(300, 0), "target": upload(100, 1)}
    return service.run(
        kind="train", **tables, label=IMAGE, id_column="key", method="tradaboost", params={"rounds": 5}
    )


def test_a_report_shows_users_text_as_text(service, page, hostile):
    response = page.goto(f"{service.url}/v1/jobs/{hostile['id']}/report")
    assert response.headers["content-security-policy"].startswith("default-src 'none'; style-src 'sha256-")
    expect(page.locator("h1")).to_have_text(f"A model of {IMAGE} was trained")
    expect(page.locator("h1")).to_have_css("font-size", "30px")
    sections = page.locator("section").evaluate_all("all => all.map(one => one.id)")
    assert {"distributions", "gaps", "weights", "boosting", "rows"} <= set(sections)
    assert {CJK, SCRIPT, FORMULA} <= set(page.locator("#gaps svg text").all_text_contents())
    in_plots = set(page.locator("#distributions svg text").all_text_contents())
    assert {CJK, FORMULA, "</svg><b>", r"bell\x07"} <= in_plots
    expect(page.locator("#rows td").nth(1)).to_contain_text(IMAGE)
    assert page.locator("script, img, [style]").count() == 0
    assert "Glyph" not in service.process.log()

    plot = Image.open(io.BytesIO(page.locator("#distributions svg").first.screenshot())).convert("RGB")
    for colour in [(0xE8, 0x71, 0x0A), (0x2B, 0x7B, 0xD6)]:  # the target and the weighted source
        assert (np.asarray(plot) == colour).all(axis=2).sum() > 100
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_saved_report_needs_no_service(service, page, tmp_path):
    job = service.run(**quick_job(service) | {"method": "auto"})
    saved = tmp_path / "report.html"
    saved.write_bytes(
        service.http.get(f"/v1/jobs/{job['id']}/report", headers={"Accept": "text/html"}).content
    )
    page.goto(saved.as_uri())
    transfer = service.report(job)["transfer"]
    expect(page.locator(".verdict")).to_contain_text(transfer["sentence"][-30:])
    scored = {one["name"].replace("_", " ") for one in transfer["candidates"] if one["score"] is not None}
    assert scored <= set(page.locator("#candidates svg text").all_text_contents())


def test_the_list_follows_a_job_and_then_rests(service, page, hostile):
    job = service.submit(**endless_job(service))
    try:
        page.goto(service.url)
        expect(page.locator(f"#{job['id']} progress")).to_be_visible(timeout=60_000)
    finally:
        service.call("POST", f"/v1/jobs/{job['id']}/cancel")
    expect(page.locator(f"#{job['id']}")).to_contain_text("cancelled", timeout=60_000)
    assert page.locator("meta[http-equiv=refresh], script, img").count() == 0
    expect(page.locator(f"#{hostile['id']}")).to_contain_text(f"{SCRIPT}300 → {SCRIPT}100")


def test_a_key_opens_both_pages_as_the_password(service, page, hostile):
    same_store = psutil.Process(service.process.popen.pid).environ().get("STEELYARD_DATABASE_URL")
    settings = {"api_keys": "secret", "database_url": same_store}
    with running_service(service.process.folder, "--no-worker", **settings) as guarded:
        assert guarded.http.get("/", headers={"Authorization": ""}).status_code == 401
        page.goto(guarded.url)
        page.locator(f"#{hostile['id']}").get_by_role("link", name="Report").click()
        expect(page.locator("h1")).to_contain_text("was trained", timeout=60_000)
