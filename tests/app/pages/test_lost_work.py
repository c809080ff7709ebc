"""What a user has chosen or made is kept, or its loss is announced."""

import io
from urllib.parse import urlencode

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browsing import choose, partly_labelled, press, submitted, tick, unfold
from tests.tables import customers, quick_job

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def trained(service):
    return service.run(**quick_job(service) | {"target": service.upload(partly_labelled(80, 20))})


def question(page, name):
    return page.locator("form", has=page.get_by_role("button", name=name)).get_attribute("data-confirm")


def test_an_edited_file_is_read_when_it_is_chosen_again(service, page, tmp_path):
    page.goto(f"{service.url}/new")
    for count in (30, 45):
        pd.DataFrame(customers(count)).to_csv(tmp_path / "same.csv", index=False)
        # The browser's own call, as its file dialogue makes it. Playwright's would fire `change` itself.
        session = page.context.new_cdp_session(page)
        field = session.send("Runtime.evaluate", {"expression": "document.querySelector('[type=file]')"})
        given = {"objectId": field["result"]["objectId"], "files": [str(tmp_path / "same.csv")]}
        session.send("DOM.setFileInputFiles", given)
        expect(page.locator("#source .read")).to_contain_text(f"{count} rows")


def test_choices_outlast_a_reading_and_a_reload_and_a_used_table_stays(service, trained, page):
    page.goto(f"{service.url}/new?target={trained['request']['target']}")
    choose(page, "A file for the source", "old.csv", customers(100))
    page.locator("[name=label]").select_option("plan")
    unfold(page, "More options")
    tick(page, "Columns to leave out", "spend")
    page.get_by_label("Method").select_option("pooled")
    source, stored = page.locator("#source"), page.locator("[data-pick=source]")

    def read_again(lines, rows):
        unfold(source, "Change how the file is read")
        source.get_by_label("Lines to leave out").fill(lines)
        press(source, "Read it again")
        expect(source.locator(".read")).to_contain_text(f"{rows} rows")
        expect(source.locator("form")).not_to_have_attribute("aria-busy", "true")
        return stored.input_value()

    of_job = stored.input_value()
    service.wait(service.submit(**trained["request"] | {"source": of_job, "time_limit": 0.001}))
    of_page = read_again("2", 99)
    page.locator("[data-pick=source2]").select_option(of_page, force=True)
    expect(page.locator("#source2")).to_contain_text("And old.csv")
    unused, _ = read_again("2; 3", 98), read_again("2; 3; 4", 97)
    found = [service.http.get(f"/v1/datasets/{one}").status_code for one in (of_job, of_page, unused)]
    assert found == [200, 200, 404]

    page.get_by_label("Time limit").fill("50")
    page.reload()
    expect(source.get_by_label("Lines to leave out")).to_have_value("2; 3; 4")
    wanted = {"label": "plan", "ignore": ["spend"], "method": "pooled", "time_limit": 50}
    assert submitted(service, page, "Train").items() >= wanted.items()


def test_starting_again_keeps_what_the_form_has_no_control_for(service, trained, page):
    source = {"dataset": trained["request"]["source"], "where": {"age": {"min": 20}}}
    more = {"source": source, "seed": 3, "learner": "tree", "ignore": ["plan"], "task": "classification"}
    job = service.call("POST", f"/v1/jobs/{service.submit(**trained['request'] | more)['id']}/cancel")
    page.goto(f"{service.url}/jobs/{job['id']}")
    press(page, "Start again with these tables", "link")
    page.get_by_label("As in the earlier job: seed").press("Space")
    del job["request"]["seed"]
    assert submitted(service, page, "Train") == job["request"]


def test_a_stored_file_is_read_again_with_another_sheet(service, page):
    with pd.ExcelWriter(book := io.BytesIO()) as writer:
        for name, count in (("old", 30), ("new", 12)):
            pd.DataFrame(customers(count)).to_excel(writer, sheet_name=name, index=False)
    first = service.upload(book.getvalue(), name="book.xlsx", missing="basic")
    page.goto(f"{service.url}/datasets/{first}")
    assert page.get_by_label("Sheet").is_visible()
    page.get_by_label("Sheet").fill("new")
    with page.expect_file_chooser() as asked:
        press(page, "Read it again")
    asked.value.set_files({"name": "book (1).xlsx", "mimeType": "", "buffer": book.getvalue()})
    expect(page.locator("main")).to_contain_text("12 rows, 4 columns, with sheet new and missing basic.")
    assert service.call("GET", f"/v1/datasets/{first}")["rows"] == 30
    press(page, "Data sets", "link")
    expect(page.locator(".list a").first).to_have_text("book (1).xlsx, sheet new")


def test_deleting_says_what_depends_on_it(service, trained, page):
    used, unused = (
        service.upload(customers(50), name="used.csv"),
        service.upload(customers(5), name="idle.csv"),
    )
    job = service.wait(service.submit(**trained["request"] | {"source": used, "time_limit": 0.001}))
    page.goto(f"{service.url}/datasets")
    assert "used by 1 job" in question(page, "Delete used.csv")
    assert "No job has used it" in question(page, "Delete idle.csv")
    page.goto(f"{service.url}/datasets/{used}")
    assert "used by 1 job" in question(page, "Delete this data set")
    expect(page.locator("#uses a")).to_have_attribute("href", f"jobs/{job['id']}")
    service.http.delete(f"/v1/datasets/{unused}")

    file = service.http.get(f"/v1/models/{trained['model_id']}/content").content
    old, new = (service.call("POST", "/v1/models", content=file)["id"] for _ in range(2))
    for model in (old, new):
        service.call("PUT", "/v1/aliases/depended-on", json={"model": model})
    page.goto(f"{service.url}/models/{old}")
    assert "A rollback of depended-on" in question(page, "Delete this model")
    page.goto(f"{service.url}/models")
    assert "A rollback of depended-on" in page.locator(f"#{old} form").get_attribute("data-confirm")
    assert "rollback" not in page.locator(f"#{new} form").get_attribute("data-confirm")
    service.http.delete("/v1/aliases/depended-on")


def test_a_failed_second_round_or_scoring_leads_on(service, trained, page):
    first = trained["request"]
    request = first | {"target": [first["target"], service.upload(customers(9, seed=8), name="more.csv")]}
    failed = service.wait(service.submit(**request, time_limit=0.001))
    page.goto(f"{service.url}/jobs/{failed['id']}")
    press(page, "Start again with these tables", "link")
    expect(page.locator("#target2")).to_contain_text("more.csv was read as 9 rows")
    page.get_by_label("Time limit").fill("")
    assert submitted(service, page, "Train") == request

    scoring = {"kind": "predict", "model": trained["model_id"], "dataset": first["target"]}
    failed = service.wait(service.submit(**scoring, time_limit=0.001))
    assert failed["status"] == "failed"
    page.goto(f"{service.url}/jobs/{failed['id']}")
    assert submitted(service, page, "Try it again as it was") == failed["request"]
    press(page, "Score again, with other choices", "link")
    press(page, "Score")
    expect(page.locator("h1")).to_have_text("80 rows scored")
    expect(page.locator("#scorer a")).to_have_attribute("href", f"models/{trained['model_id']}")
    expect(page.locator("#scorer")).to_contain_text("Model of churn")


def test_a_spoilt_address_still_gives_the_form(service, trained):
    spoilt = {'["kept","job","seed"]': "{", '["cost",1]': "x", '["share","age",': "1", "time_limit": "nan"}
    for aim in ("table", "rows", "sites", "shares", "other"):
        for kind in ("train", "weights"):
            query = (
                trained["request"] | spoilt | {"aim": aim, "kind": kind, "split": "no", "shares_of": "age"}
            )
            assert service.http.get(f"/new?{urlencode(query)}").status_code == 200
