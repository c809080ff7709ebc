"""Each thing that the pages let a user do, in Chromium, on a service without keys and on one with."""

import io
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browsing import KEY, choose, download, partly_labelled, press
from tests.service import running_service
from tests.tables import customers, endless_job, quick_job

SCRIPT, FORMULA, CJK = "<script>alert(1)</script>", "$x$ & {{ 1 }}", "年齢 \U0001f600"
IMAGE = '"><img src=x>'


@pytest.fixture(scope="module")
def guarded(service):
    """The same store behind keys. The other service's worker runs its jobs."""
    settings = {"api_keys": KEY, "database_url": service.process.database_url}
    with running_service(service.process.folder, "--no-worker", **settings) as running:
        yield running


@pytest.fixture(params=["service", "guarded"])
def site(request):
    return request.getfixturevalue(request.param)


def test_from_two_spreadsheets_to_a_scored_file(site, page, tmp_path):
    page.goto(site.url)
    press(page, "Train a model", "link")
    choose(page, "A file for the source", "old.xlsx", customers(200))
    choose(page, "A file for the target", "new.csv", partly_labelled(90, 30))
    expect(page.locator("#source")).to_contain_text("old.xlsx was read as 200 rows, 4 columns")
    expect(page.locator("#target th").last).to_have_text(re.compile(r"churn\s+category\s*67% empty"))
    expect(page.locator("select[name=label]")).to_have_value("churn")
    press(page, "Train")
    expect(page.locator("h1")).to_contain_text("The source")
    job = site.call("GET", f"/v1/jobs/{page.url.rpartition('/')[2]}")
    model = site.http.get(f"/v1/models/{job['model_id']}/content").content
    assert download(page, "Download the model").read_bytes() == model
    saved = shutil.copy(download(page, "Save the report"), tmp_path / "report.html")

    press(page, "Score a new file", "link")
    rows = [{"customer": f"c{at}"} | row for at, row in enumerate(customers(40, 3, seed=2))]
    choose(page, "A file to score", "next.csv", rows)
    page.get_by_text("Check the model on these rows").press("Enter")
    press(page, "Measure its errors")
    expect(page.get_by_role("row", name="On 40 rows")).to_be_visible()
    expect(page.get_by_role("row", name="Brier score")).to_be_visible()
    press(page, "Look for drift")
    expect(page.get_by_text("These rows differ")).to_be_visible()
    page.get_by_label("nine times in ten").press("Space")
    page.get_by_label("three main reasons").press("Space")
    press(page, "Score")
    expect(page.locator("h1")).to_have_text("40 rows scored")
    expect(page.locator("#sample")).to_contain_text("holds the true one for about 90% of rows")
    expect(page.locator("#sample")).to_contain_text("probability of the row's predicted class")
    scored = pd.read_excel(download(page, "Download the predictions for Excel"), engine="openpyxl")
    assert scored["customer"].tolist() == [row["customer"] for row in rows]
    assert scored["prediction"].tolist() == site.predict(job["model_id"], rows)["predictions"]
    assert {"set", "reason_3"} <= set(scored)

    page.goto(saved.as_uri())
    expect(page.locator(".verdict")).to_contain_text(site.report(job)["transfer"]["sentence"][-30:])
    expect(page.get_by_text("Log loss scores the predicted probabilities")).to_be_visible()
    expect(page.locator("#candidates .rows")).to_contain_text("Target labels alone")
    assert page.locator("script, form, a").count() == 0


def test_reading_a_file_again_and_weighing_it(site, page):
    page.goto(f"{site.url}/new?kind=weights&target={site.upload(partly_labelled(150, 20))}")
    rows = [row | {'owner\'s "day"': f"0{at % 9 + 1}/03/2024"} for at, row in enumerate(customers(300))]
    choose(page, "A file for the source", "survey.csv", rows)
    source = page.locator("#source")
    expect(source.get_by_role("alert")).to_contain_text('“owner\'s "day"”')
    assert "`" not in source.get_by_role("alert").inner_text()
    for order, second_day in [("mdy", "2024-02-03"), ("dmy", "2024-03-02")]:
        source.get_by_label("Dates").select_option(order)
        press(source, "Read it again")
        expect(source.locator("tr").nth(2)).to_contain_text(second_day)
    newest = site.call("GET", "/v1/datasets", params={"limit": 2})["items"]
    assert [one["name"] for one in newest] == ["survey.csv", None]

    page.get_by_role("group", name="Outcomes").get_by_label("churn").press("Space")
    press(page, "Weigh")
    expect(page.locator("#outcomes")).to_contain_text("churn=left")
    job = site.call("GET", f"/v1/jobs/{page.url.rpartition('/')[2]}")
    weights = pd.read_excel(download(page, "Download the weights for Excel"), engine="openpyxl")["weight"]
    assert weights.tolist() == pytest.approx(site.weights(job)["weights"])
    press(page, "Weights", "link")
    press(page.locator(f"#{job['weights_id']}"), "Delete these weights")
    expect(page.locator(f"#{job['weights_id']}")).to_have_count(0)


def test_a_new_file_is_read_afresh_and_its_notes_name_their_columns(service, page):
    page.goto(f"{service.url}/new")
    source = page.locator("#source")
    rows = [{"share": f"{at}%", "price": f"{at},5", "day": f"2{at}/03/2024"} for at in range(9)]
    choose(page, "A file for the source", "first.csv", rows)
    source.get_by_text("notes on how its columns were read").press("Enter")
    expect(source.locator("li", has_text="decimal comma")).to_have_text(re.compile("^“price”: .*decimal.$"))
    source.get_by_text("Change how the file is read").press("Enter")
    source.get_by_label("Lines to leave out").fill("2")
    press(source, "Read it again")
    expect(source).to_contain_text("first.csv was read as 8 rows")
    choose(page, "A file for the source", "second.csv", rows)
    expect(source.locator(".read")).to_contain_text("second.csv")
    assert "9 rows" in source.locator(".read").inner_text()


def test_a_file_is_scored_as_predict_would_read_it(service, page):
    def dated(rows, days):
        return [row | {"joined": f"{at % days + 1:02}/0{at % 7 + 1}/2024"} for at, row in enumerate(rows)]

    tables = {
        side: service.upload(dated(customers(100, seed=at), 28))
        for at, side in enumerate(("source", "target"))
    }
    model = service.run(kind="train", **tables, label="churn", method="pooled")["model_id"]
    rows = [row | {"unused": at or "oops"} for at, row in enumerate(dated(customers(200, seed=3), 12))]
    file = pd.DataFrame(rows).to_csv(index=False)
    assert service.http.post("/v1/datasets", content=file).status_code == 422
    page.goto(f"{service.url}/models/{model}")
    choose(page, "A file to score", 'München "neu".csv', rows)
    press(page, "Score")
    link = page.get_by_role("link", name="As CSV").get_attribute("href")
    answer = service.http.get(f"/{link}")
    assert answer.headers["content-disposition"] == (
        'attachment; filename="M_nchen__neu_-scored.csv"; '
        "filename*=UTF-8''M%C3%BCnchen%20%22neu%22-scored.csv"
    )
    direct = service.call("POST", f"/v1/models/{model}/predict", content=file)["probabilities"]
    scored = pd.read_csv(io.BytesIO(answer.content)).filter(like="probability_")
    assert scored.to_numpy() == pytest.approx(np.array(direct))


def test_labelling_suggested_rows(site, page):
    source, target = site.upload(customers(200)), site.upload(partly_labelled(80, 10))
    page.goto(f"{site.url}/new")
    for side, id_ in (("source", source), ("target", target)):
        page.locator(f"#{side}").get_by_label("Or one that is stored").select_option(id_)
        expect(page.locator(f"#{side} .read")).to_contain_text("was read as")
    page.get_by_text("More options").press("Enter")
    page.get_by_label("Method").select_option("pooled")
    page.get_by_role("group", name="Columns to leave out").get_by_label("plan").press("Space")
    press(page, "Train")
    page.get_by_text("Label more rows").press("Enter")
    page.get_by_label("Rows that you can label").fill("12")
    press(page, "Suggest rows")
    rows = pd.read_csv(download(page, "As CSV"))
    choose(page, "The file with your labels", "labels.csv", rows.assign(churn=["left", "stayed"] * 6))
    press(page, "Train with these labels")
    expect(page.locator(".figures")).to_contain_text("8022 with a label")
    report = site.report({"id": page.url.rpartition("/")[2]})
    assert (report["method"], [one["name"] for one in report["features"]]) == ("pooled", ["age", "spend"])


@pytest.mark.slow
def test_following_cancelling_and_deleting_a_job(site, page):
    def submit(body):
        return site.submit(**body | {"source": site.upload(customers(5000), name="same.csv")})

    body = endless_job(site)
    first = submit(body | {"time_limit": 0.001})
    doomed = site.wait(site.submit(**body, time_limit=0.001))
    page.goto(site.url)
    link = page.locator(f"#{first['id']} a")
    link.focus()
    site.http.delete(f"/v1/jobs/{doomed['id']}").raise_for_status()
    expect(page.locator(f"#{doomed['id']}")).to_have_count(0)
    later = submit(body)
    try:
        expect(page.locator(f"#{later['id']}")).to_contain_text("same.csv")
        expect(page.locator(f"#{first['id']}")).to_contain_text("same.csv")
        expect(link).to_be_focused()
        page.goto(f"{site.url}/v1/jobs/{later['id']}/report")
        press(page, "Follow the job", "link")
        expect(page.get_by_role("progressbar")).to_be_visible()
        press(page, "Cancel the job")
        expect(page.locator("h1")).to_have_text("The job was cancelled")
    finally:
        site.call("POST", f"/v1/jobs/{later['id']}/cancel")
    press(page, "Delete this job")
    expect(page.locator(f"#{first['id']}")).to_contain_text("time limit")
    assert page.goto(f"{site.url}/jobs/{later['id']}").status == 404
    expect(page.locator("h1")).to_have_text("There is nothing here")
    page.goto(f"{site.url}/jobs/{first['id']}")
    press(page, "Start again with these tables", "link")
    expect(page.locator("select[name=label]")).to_have_value("churn")


def test_looking_after_data_sets_models_and_aliases(site, page):
    page.goto(f"{site.url}/datasets")
    choose(page, "Add a file", f"{IMAGE}.csv", customers(5))
    expect(page.locator("h1")).to_have_text(f"{IMAGE}.csv")
    assert pd.read_parquet(download(page, "As Parquet")).to_dict("records") == customers(5)
    dataset = page.url.rpartition("/")[2]
    press(page, "Delete this data set")
    expect(page.locator("h1")).to_have_text("Data sets")
    assert site.http.get(f"/v1/datasets/{dataset}").status_code == 404

    body = quick_job(site)
    old, new = (site.run(**body)["model_id"] for _ in range(2))
    for model in (old, new):
        page.goto(f"{site.url}/models/{model}")
        page.get_by_label("Alias").fill("in-browser")
        press(page, "Set the alias")
        expect(page.get_by_role("link", name="in-browser")).to_be_visible()
    press(page, "Delete this model")
    expect(page.get_by_role("alert").filter(has_text="in use by alias in-browser")).to_be_visible()
    press(page, "in-browser", "link")
    press(page, "Go back one model")
    expect(page.locator(".list li").first).to_contain_text(old)
    assert site.call("GET", "/v1/aliases/in-browser")["model"] == old
    press(page, "Delete the alias in-browser")
    press(page.locator(f"#{old}"), "Delete the model of churn")
    expect(page.locator(f"#{old}")).to_have_count(0)
    assert site.http.get(f"/v1/models/{old}").status_code == 404


def test_the_reference_lists_every_call_and_sends_one(site, page):
    page.goto(f"{site.url}/docs")
    paths = site.call("GET", "/openapi.json")["paths"]
    calls = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert calls <= set(page.locator("summary").all_text_contents())
    call = page.locator("#upload_dataset")
    call.locator("summary").press("Enter")
    call.locator("[name=types]").fill("age:category")
    press(call, "Send")
    expect(call.locator("pre")).to_contain_text(re.compile('201.*"age","type":"category"', re.DOTALL))


def test_another_sites_page_cannot_post(site, service, guarded, page):
    page.goto(site.url)  # The browser now remembers the password.
    before = site.call("GET", "/v1/datasets", params={"limit": 1})
    page.goto(f"{(guarded if site is service else service).url}/health")
    post = """async (url) => {
        await fetch(url, {method: "POST", mode: "no-cors", credentials: "include", body: "x,y\\n1,2\\n"});
        const form = Object.assign(document.createElement("form"), {method: "POST", action: url});
        document.body.appendChild(form).submit();
    }"""
    page.evaluate(post, f"{site.url}/v1/datasets")
    expect(page.locator("#problem")).to_contain_text("another site's pages are refused")
    assert site.call("GET", "/v1/datasets", params={"limit": 1}) == before


def test_a_wrong_key_gets_a_page(browser, guarded):
    page = browser.new_page(http_credentials={"username": "", "password": "wrong"})
    assert page.goto(guarded.url).status == 401
    expect(page.locator("h1")).to_have_text("This service needs a key")
    page.close()


def test_users_text_stays_text_and_fits_a_phone(service, page):
    long_names = [f"Широкоформатный вопрос анкеты {at} покупателя за прошедший год" for at in range(3)]
    values = [FORMULA, "</svg><b>", "bell\x07", *long_names]

    def upload(count, shift):
        rows = [
            {CJK: row["age"] * 1e7, SCRIPT: row["spend"], FORMULA: values[at % 6], IMAGE: row["churn"]}
            for at, row in enumerate(customers(count, shift, seed=count))
        ]
        return service.upload(rows, name=f"{SCRIPT}{count}")

    tables = {"source": upload(300, 0), "target": upload(100, 1)}
    job = service.run(kind="train", **tables, label=IMAGE, method="tradaboost", params={"rounds": 5})
    page.set_viewport_size({"width": 360, "height": 800})
    page.emulate_media(color_scheme="dark")
    for path in (
        *("", "datasets", "models", "weights", "docs", f"jobs/{job['id']}"),
        f"new?source={tables['source']}&target={tables['target']}",
        f"models/{job['model_id']}?dataset={tables['target']}",
        f"v1/jobs/{job['id']}/report",
    ):
        assert page.goto(f"{service.url}/{path}").headers["content-security-policy"].startswith("default-src")
        assert page.locator("main :is(script, img, [style])").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
    expect(page.locator("h1")).to_have_text(f"A model of {IMAGE} was trained")
    for folded in ("How the target differs from the source", "How the model was built"):
        page.get_by_text(folded).press("Enter")
    assert {CJK, SCRIPT, FORMULA} <= set(page.locator("#gaps .rows bdi").all_text_contents())
    named = set(page.locator("#distributions .rows bdi").all_text_contents())
    assert named == {FORMULA, "</svg><b>", r"bell\x07", *long_names}

    for plot in page.locator(".plot").all():
        boxes = plot.locator("text").evaluate_all(
            "all => all.map(one => one.getBoundingClientRect().toJSON())"
        )
        assert all(box["height"] >= 12 and box["left"] >= 0 and box["right"] <= 360 for box in boxes)
        for at, one in enumerate(boxes):
            beside = [other for other in boxes[:at] if abs(other["top"] - one["top"]) < 10]
            assert all(other["right"] < one["left"] or one["right"] < other["left"] for other in beside)
    pixels = np.asarray(Image.open(io.BytesIO(page.locator(".plot").first.screenshot())).convert("RGB"))
    for colour in [(0xE8, 0x71, 0x0A), (0x2B, 0x7B, 0xD6), (0x14, 0x18, 0x1E)]:  # target, weighted, the dark
        assert (pixels == colour).all(axis=2).sum() > 100
