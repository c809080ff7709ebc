"""The jobs that take more than two tables and a label, each from the pages alone."""

from urllib.parse import urlencode

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browsing import choose, download, partly_labelled, press, started, submitted, tick, unfold
from tests.service import running_service
from tests.tables import customers, quick_job

pytestmark = pytest.mark.slow

ROWS = [
    row | {"region": ("north", "south", 'the "isles"')[at % 3], "day": f"2024-{at % 12 + 1:02}-15"}
    for at, row in enumerate(customers(240))
]


@pytest.fixture(scope="module")
def table(service):
    return service.upload(ROWS, name="all.csv")


def starts_again_alike(service, page, request, button="Train"):
    press(page, "Start again with these tables", "link")
    assert submitted(service, page, button) == request


def test_one_file_on_both_sides_is_split_by_its_values(service, page):
    page.goto(f"{service.url}/new?method=pooled")
    for side in ("source", "target"):
        choose(page, f"A file for the {side}", "all.csv", ROWS)
        expect(page.locator("#source .read")).to_contain_text("240 rows")
    expect(page.locator("#same")).to_be_visible()
    page.locator("[name=label]").select_option("churn")
    press(page, "Train")
    expect(page.locator("#start .said")).to_contain_text("say which rows are the target")
    page.get_by_label("tells them apart").select_option("region")
    tick(page, "Values that mark", '"isles" (80)')
    job = started(service, page, "Train")
    report = service.report(job)
    assert (report["sources"][0]["rows"], report["target"]["rows"]) == (160, 80)
    press(page, "Score the target's rows of all.csv", "link")
    page.get_by_label("from this probability on").fill("0.2")
    scoring = submitted(service, page, "Score")
    assert (scoring["where"], scoring["threshold"]) == ({"region": ['the "isles"']}, 0.2)
    page.goto(f"{service.url}/jobs/{job['id']}")
    starts_again_alike(service, page, job["request"])


def test_a_date_cuts_one_file_and_no_row_is_on_both_sides(service, table, page):
    page.goto(f"{service.url}/new?source={table}&label=churn&method=pooled")
    page.get_by_label("Some rows of the same table").check()
    page.get_by_label("tells them apart").select_option("day")
    expect(page.locator("#aim-rows")).to_contain_text("2024-01-15 to 2024-12-15")
    page.get_by_label("The cut", exact=True).fill("2025-10-15")
    press(page, "Train")
    expect(page.locator("#start .said")).to_contain_text(
        "no row of the target all.csv (day: from 2025-10-15)"
    )
    page.get_by_label("The cut", exact=True).fill("2024-10-15")
    job = started(service, page, "Train")
    expect(page.locator(".about")).to_contain_text(
        "(day: before 2024-10-15) → all.csv (day: from 2024-10-15)"
    )
    report = service.report(job)
    assert (report["sources"][0]["rows"], report["target"]["rows"]) == (180, 60)
    starts_again_alike(service, page, job["request"])


@pytest.mark.parametrize("label", ["churn", "spend"])
def test_the_rows_with_an_empty_label_are_the_target(service, page, label):
    table = service.upload(ROWS[:200] + [row | {label: None} for row in ROWS[200:]], name="all.csv")
    page.goto(f"{service.url}/new?source={table}&aim=rows&method=pooled")
    page.get_by_label("tells them apart").select_option(label)
    page.get_by_label("Empty cells (40)").press("Space")
    expect(page.locator("[name=label]")).to_have_value(label)
    request = submitted(service, page, "Train")
    assert request["source"]["where"] == {label: {"other_than": [None]}}
    assert request["target"]["where"] == {label: [None]}
    expect(page.locator(".about")).to_contain_text(f"({label}: not empty) → all.csv ({label}: empty)")
    press(page, "Start again with these tables", "link")
    expect(page.get_by_label("Empty cells (40)")).to_be_checked()


def test_sites_costs_and_segments(service, table, page):
    page.goto(f"{service.url}/new?source={table}")
    page.get_by_label("Each site of the same table").check()
    page.get_by_label("The column of sites").select_option("region")
    page.locator("[name=label]").select_option("churn")
    unfold(page, "Some mistakes cost more")
    page.get_by_label("Predicting “stayed” when it is “left”").fill("5")
    unfold(page, "More options")
    tick(page, "Segments", "plan")
    request = submitted(service, page, "Train")
    wanted = {"site_column": "region", "costs": {"left": {"stayed": 5}}, "segments": ["plan"]}
    assert request == {"kind": "train", "source": table, "label": "churn", "method": "auto", **wanted}
    starts_again_alike(service, page, request)


def test_known_shares_are_typed_or_come_from_a_file(service, table, page):
    page.goto(f"{service.url}/new?kind=weights&source={table}")
    page.get_by_label("Shares that I know").check()
    tick(page, "whose shares you know", "plan")
    press(page, "Weigh")
    expect(page.locator("#start .said")).to_contain_text("give figures")
    tick(page, "whose shares you know", "age")
    page.get_by_label("Bands").fill("under 40, 40+;")
    for name, figure in {"basic": "70", "plus": "30", "under 40": "45", "40+": "55"}.items():
        page.get_by_label(name, exact=True).fill(figure)
    job = started(service, page, "Weigh")
    met = [one["after"] for one in service.report(job)["margins"]]
    assert sorted(met) == pytest.approx([0.3, 0.45, 0.55, 0.7], abs=1e-4)

    press(page, "Start again with these tables", "link")
    expect(page.get_by_label("under 40")).to_have_value("45")
    choose(page, "Or a file of shares", "wrong.csv", ROWS)
    expect(page.locator("#shares-file")).to_contain_text("wrong.csv needs the columns")
    lines = [("plan", "basic", "60%"), (None, "plus", "40%"), ("spend", "mean", "51.5")]
    choose(
        page, "Or a file of shares", "census.csv", pd.DataFrame(lines, columns=["column", "value", "share"])
    )
    expect(page.get_by_label("Mean", exact=True)).to_have_value("51.5")
    margins = submitted(service, page, "Weigh")["margins"]
    assert margins == {"plan": {"basic": 0.6, "plus": 0.4}, "spend": {"mean": 51.5}}


def test_several_sources_each_with_its_mapping(service, table, page):
    body = quick_job(service)
    page.goto(f"{service.url}/new?{urlencode(body)}")
    unfold(page, "Add another source")
    rows = [{"years": row.pop("age"), **row, "plan": row["plan"][0]} for row in customers(90, seed=5)]
    choose(page, "The file for source 2", "abroad.csv", rows)
    unfold(page, "abroad.csv has other names")
    mapping = page.locator("#mapping-source2")
    for name in ("years", "plan"):
        tick(mapping, "Columns to rewrite", name)
    years = mapping.get_by_role("group", name="years")
    years.get_by_label("Its name").select_option("age")
    years.get_by_label("Then plus").fill("1")
    spelling = mapping.get_by_label("“b” is there")
    assert spelling.evaluate("one => [...one.list.options].map(({ value }) => value)") == ["basic", "plus"]
    spelling.fill("basic")
    request = submitted(service, page, "Train")
    first, second = request["source"]
    assert first == body["source"]
    terms = {name: {k: v for k, v in one.items() if v} for name, one in second["mapping"].items()}
    assert terms["years"].items() >= {"name": "age", "offset": 1}.items()
    assert terms["plan"]["values"] == {"b": "basic"}
    starts_again_alike(service, page, request)


def test_a_suggested_mapping_is_accepted_or_changed(service, page):
    rows = [{"customer_age": row.pop("age"), **row} for row in customers(200, seed=1)]
    body = quick_job(service) | {"target": service.upload(rows), "mapping": {"spend": {"offset": 1}}}
    job = service.run(**body)
    assert service.report(job)["suggested_mapping"] == {"age": {"name": "customer_age"}}
    page.goto(f"{service.url}/jobs/{job['id']}")
    accepted = started(service, page, "Accept the suggested mapping, and run again")
    assert service.report(accepted)["mapping"] == {"spend": {"offset": 1}, "age": {"name": "customer_age"}}
    page.goto(f"{service.url}/jobs/{job['id']}")
    press(page, "Change the mapping", "link")
    expect(page.get_by_role("group", name="age", exact=True).get_by_label("Its name")).to_have_value(
        "customer_age"
    )
    tick(page, "Columns to rewrite", "spend")
    assert list(submitted(service, page, "Train")["source"]["mapping"]) == ["age"]


def test_a_model_file_is_added_and_compared(service, page):
    body = quick_job(service) | {"target": service.upload(customers(60, 0.5, seed=1), name="new.csv")}
    poor, good = service.run(**body, features=["plan"]), service.run(**body)
    page.goto(f"{service.url}/jobs/{good['id']}")
    file = download(page, "Download the model")
    press(page, "Models", "link")
    page.get_by_label("Add a model file").set_input_files({"name": "x", "mimeType": "", "buffer": b"a,b"})
    expect(page.locator("[data-file] .said")).to_contain_text("model")
    page.get_by_label("Add a model file").set_input_files(file)
    page.get_by_label("A file to score").wait_for()
    with page.expect_download() as saved:
        press(page, "Download the model", "link")
    assert saved.value.suggested_filename == "new-model.steelyard"
    choose(
        page,
        "A file to score",
        "later.csv",
        [row | {"spend": row["spend"] + 6} for row in customers(300, 0.5, seed=7)],
    )
    unfold(page, "compare it with another")
    page.get_by_label("Compare it with").select_option(poor["model_id"])
    page.get_by_label("For each value of").select_option("plan")
    press(page, "Measure its errors")
    expect(page.get_by_role("row", name="On the same 300 rows")).to_be_visible()
    for metric in ("log loss", "accuracy"):
        expect(page.get_by_role("row", name=f"{metric} better").first).to_be_visible()
    expect(page.locator(".answer").get_by_role("row", name="basic")).to_be_visible()
    press(page, "Look for drift")
    expect(page.get_by_text("These rows differ")).to_contain_text("made for, in spend.")


def test_a_table_by_reference(service, page, tmp_path):
    (allowed := tmp_path / "tables").mkdir()
    pd.DataFrame(ROWS).to_csv(allowed / "big.csv", index=False)
    with running_service(tmp_path / "service", "--no-worker", data_urls=allowed.as_uri()) as site:
        page.goto(f"{site.url}/datasets")
        unfold(page, "stays where it is")
        page.get_by_label("Its address").fill((tmp_path / "elsewhere.csv").as_uri())
        press(page, "Add the table")
        expect(page.locator("[data-upload] .said")).to_contain_text("STEELYARD_DATA_URLS")
        page.get_by_label("Its address").fill((allowed / "big.csv").as_uri())
        press(page, "Add the table")
        expect(page.locator("main")).to_contain_text("240 rows, 6 columns. It stays at")
        unfold(page, "Change how the file is read")
        page.get_by_label("Column types").fill("age:category")
        press(page, "Read it again")
        expect(page.locator(".sample th").first).to_contain_text("category")


def test_no_more_rows_are_offered_for_labelling_than_lack_a_label(service, page):
    job = service.run(**quick_job(service) | {"target": service.upload(partly_labelled(60, 40))})
    page.goto(f"{service.url}/jobs/{job['id']}")
    expect(page.get_by_label("Rows that you can label")).to_have_value("20")


def test_a_second_round_says_whether_it_is_better(service, page):
    other = {"left": "stayed", "stayed": "left"}
    rows = [
        row | {"churn": other[row["churn"]], "id": f"c{at}"} for at, row in enumerate(customers(80, seed=4))
    ]
    target = service.upload([row | {"churn": None} for row in rows], name="new.csv")
    first = service.run(kind="train", source=service.upload(customers(150)), target=target, label="churn")
    page.goto(f"{service.url}/jobs/{first['id']}")
    expect(page.locator("#next")).to_contain_text("Next: Label")
    assert page.get_by_label("Rows that you can label").is_visible()
    started(service, page, "Suggest rows")
    asked = pd.read_csv(download(page, "As CSV"))
    truth = {row["id"]: row["churn"] for row in rows}
    choose(page, "The file with your labels", "labels.csv", asked.assign(churn=asked["id"].map(truth)))
    second = started(service, page, "Train with these labels")
    expect(page.locator("h1")).to_contain_text("better than the earlier")
    expect(page.locator(".verdict")).to_contain_text("On the same 50 rows")
    press(page, "Jobs", "link")
    expect(page.locator(f"#{second['id']} .status.good")).to_contain_text("better than the earlier")
    expect(page.locator(f"#{second['id']}")).to_contain_text("on 50 labels")
    press(page, "Data sets", "link")
    expect(page.get_by_role("link", name="Rows to label for new.csv")).to_be_visible()
