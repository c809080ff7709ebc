"""Every kind of outcome gives a page that says what happened."""

import re

import pytest

import steelyard
from steelyard.app.pages.report.page import findings, report_page
from steelyard.core.models.reports.scores import TransferScores
from steelyard.core.selection.metrics import METRICS
from tests.tables import customers, quick_job

HTML = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}


def page_of(service, job):
    response = service.http.get(f"/v1/jobs/{job['id']}/report", headers=HTML)
    assert (response.headers["content-type"], response.headers["vary"]) == (
        "text/html; charset=utf-8",
        "Accept",
    )
    return response.text


def headline(page):
    return re.search("<h1>(.*)</h1>", page)[1]


def sections(page):
    return set(re.findall('<section id="(.*?)"', page))


@pytest.mark.parametrize(
    ("rows", "shift", "words", "shown", "absent"),
    [
        (200, 0, "looks like the source", "distributions", "rows"),
        (200, 1, "close most of the gap", "weights", "candidates"),
        (200, 100, "lies outside the source", "warnings", "weights"),
        (1, 0, "too few rows", "warnings", "distributions"),
    ],
)
def test_each_verdict_on_a_shift(service, rows, shift, words, shown, absent):
    tables = {
        "source": service.upload(customers(600)),
        "target": service.upload(customers(rows, shift, seed=1)),
    }
    job = service.run(kind="weights", **tables, features=["age"], method="classifier")
    service.http.delete(f"/v1/datasets/{tables['source']}").raise_for_status()
    page = page_of(service, job)
    assert words in headline(page)
    assert shown in sections(page)
    assert absent not in sections(page)


def test_training_without_target_labels(service):
    target = service.upload([row | {"churn": None} for row in customers(100, 0.5, seed=1)])
    page = page_of(service, service.run(**quick_job(service) | {"method": "auto", "target": target}))
    assert headline(page) == "Whether the source helps is unknown"
    assert all(words in page for words in ("Log loss on source rows", "Estimated log loss", "80% interval"))


def test_training_on_a_table_too_wide_to_compare(service):
    def upload(rows):
        lines = (
            f"{row % 2} {row % 2 + 1}:1 " + " ".join(f"{40 * row + j}:1" for j in range(3, 43))
            for row in rows
        )
        return service.upload("\n".join(lines).encode())

    tables = {"source": upload([*range(100)] * 2), "target": upload(range(20))}
    job = service.run(kind="train", **tables, label="label", method="tradaboost", params={"rounds": 2})
    assert "shift" not in service.report(job)
    assert "boosting" in sections(page_of(service, job))


def test_a_job_without_a_report(service):
    job = service.wait(service.submit(**quick_job(service), time_limit=0.001))
    path = f"/v1/jobs/{job['id']}/report"
    page = service.http.get(path, headers=HTML)
    assert (page.status_code, headline(page.text)) == (409, "This job has no report")
    assert job["error"]["message"] in page.text
    assert service.http.get(path, headers={"Accept": "text/html"}).json()["code"] == "no_report"
    assert job["id"] not in service.http.get("/", params={"cursor": job["id"]}).text


def test_generated_rows_show_their_label_and_may_be_deleted(service):
    def upload(count):
        rows = enumerate(customers(count, seed=count))
        return service.upload([{f"x{j}": at * j % 17 for j in range(1, 14)} | row for at, row in rows])

    job = service.run(
        kind="generate", source=upload(80), target=upload(30), label="churn", params={"rows": 9}
    )
    names = re.findall("<th scope.*?<bdi>(.*?)</bdi>", page_of(service, job))
    assert (names[0], len(names)) == ("churn", 17)
    service.http.delete(f"/v1/datasets/{job['dataset_id']}").raise_for_status()
    assert "has been deleted" in page_of(service, job)
    assert "has been deleted" in service.http.get(f"/jobs/{job['id']}").text


def rendered(report, kind="train"):
    job = {"request": {"kind": kind, "source": "a"}, "started_at": 0, "finished_at": 1}
    return report_page(findings(job, report, {}))


def test_what_labels_add_to_a_report():
    report = steelyard.train(customers(200), customers(60, 0.5, seed=1), label="churn").report
    page = rendered(report)
    assert {"important", "differing", "answers", "candidates"} <= sections(page)
    right = [one["rows"] for one in report["confusion"] if one["actual"] == one["predicted"]]
    assert re.findall(r'number right">(\d+)', page) == list(map(str, right))

    transfer = report["transfer"]
    assert "<dd>1,200<" in rendered(report | {"transfer": transfer | {"more_labels": 1200}})
    null = {"score": None, "interval": None}
    unscored = {
        "model": null,
        "target_only": null,
        "candidates": [one | null for one in transfer["candidates"]],
    }
    assert "allow no score" in rendered(report | {"transfer": transfer | unscored | {"gain": None}})


def test_weights_to_margins():
    margins = {"plan": {"basic": 0.7, "plus": 0.3}}
    page = rendered(steelyard.weigh(customers(300), margins=margins, outcomes=["churn"]).report, "weights")
    assert {"margins", "outcomes", "weights"} <= sections(page)
    assert all(words in page for words in ("70.0%", "churn=left", "Design effect"))
    assert "Target rows" not in page


def test_the_words_that_differ():
    report = steelyard.weigh(customers(40), customers(40, seed=1), method="classifier").report
    word = {"word": "<lift>", "source": 0.02, "target": 0.4}
    words = [{"name": "remark", "more_in_source": [], "more_in_target": [word]}]
    page = rendered(report | {"words": words}, "weights")
    assert all(part in page for part in ("&lt;lift&gt;", "2% → 40%", "No word stands out"))


def test_a_painting():
    job = {"request": {"kind": "style", "source": "a", "target": "b"}, "started_at": 0, "finished_at": 1}
    losses = {"content": [0, 1, 2], "style": [900, 9, None], "total": [900, 10, 2]}
    details = {"backbone": "vgg", "width": 64, "height": 48, "loss": losses}
    page = report_page(
        findings(job, {"method": "gatys", "details": details}, {}) | {"pictures": {"Result": "data:,"}}
    )
    assert "from 900 to 2" in page
    assert (page.count('class="plot"'), page.count("<img")) == (3, 1)


def test_every_metric_is_explained_and_a_lopsided_gain_is_noticed():
    assert all(TransferScores({"metric": metric}).meaning for metric in METRICS)
    assert TransferScores({"gain": 0.1, "interval": [0.09, 0.3]}).is_lopsided
    assert not TransferScores({"gain": 0.1, "interval": [0.0, 0.22]}).is_lopsided
