"""With no URL, a command works in its own process, and records its job where a service would."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest
import sqlalchemy as sa

from steelyard.app.cli import main
from steelyard.app.store.database import Database
from tests.tables import customers

TRAIN = "train old.csv new.csv --label churn --method"
ENDLESS = f"{TRAIN} tradaboost --learner forest -p rounds=1000"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("STEELYARD_URL", raising=False)
    pd.DataFrame(customers(3000)).to_csv("old.csv", index=False)
    pd.DataFrame(customers(60, 0.5, seed=1)).to_csv("new.csv", index=False)


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        with pytest.raises(SystemExit) as ended:
            main(line.split())
        assert ended.value.code == status or status in ended.value.code
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(("signum", "status"), [(signal.SIGTERM, 130), (signal.SIGKILL, -9)])
@pytest.mark.slow
def test_a_killed_command_leaves_no_job_running(run, database_url, monkeypatch, signum, status):
    monkeypatch.setenv("STEELYARD_DATABASE_URL", database_url or "")
    Path("numpy.py").write_text("raise SystemExit('a file of the user was imported')")
    command = [sys.executable, "-P", "-m", "steelyard", *ENDLESS.split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any("Boosting" in line for line in iter(process.stderr.readline, ""))
        assert not psutil.Process(process.pid).children()
        assert json.loads(run("jobs --json"))[0]["status"] == "running"
        process.send_signal(signum)
        assert (process.wait(), "Traceback" in process.stderr.read()) == (status, False)
    assert [job["status"] for job in json.loads(run("jobs --json"))] == ["cancelled"]


def test_later_commands_find_the_results(run):
    run("jobs", "no folder steelyard-data")
    run(f"{ENDLESS} --time-limit 0.05", "time limit")
    run(f"{TRAIN} pooled --label chrun", "chrun")
    run(f"{TRAIN} pooled --read decimal=x", "old.csv: --read decimal")
    out = run(f"{TRAIN} pooled --alias churn")
    trained, stopped = json.loads(run("jobs --json"))
    assert (trained["model_id"] in out, stopped["error"]["code"]) == (True, "time_limit")
    assert "A model of churn was trained." in run("report -o saved.json")
    assert json.loads(Path("saved.json").read_text())["method"] == "pooled"
    predicted = run("predict model.steelyard new.csv")
    assert run("predict churn new.csv") == run(f"predict churn {trained['request']['target']['dataset']}")
    assert run("predict churn new.csv") == predicted
    assert "On 60 labelled rows" in run("evaluate churn new.csv")
    run("predict absent new.csv", "no model or alias")
    run("jobs --status asleep", "--status")


def test_a_mapping_is_given_as_json_or_as_a_file(run):
    pd.read_csv("new.csv").rename(columns={"age": "months"}).eval("months = 12 * months").to_csv(
        "new.csv", index=False
    )
    mapping = {"age": {"name": "months", "factor": 12}}
    Path("mapping.json").write_text(text := json.dumps(mapping, separators=(",", ":")))
    for given, applied in (text, mapping), ("mapping.json", mapping), ("{}", None):
        run(f"{TRAIN} pooled --mapping {given}")
        run("report -o saved.json")
        report = json.loads(Path("saved.json").read_text())
        assert report.get("mapping") == applied
        assert ("months" in [one["name"] for one in report["features"]]) == bool(applied)
    run(f"{TRAIN} pooled --mapping {text.replace('age', 'aeg')}", "aeg")
    run(f"{TRAIN} pooled --mapping absent.json", "absent.json")


def test_a_running_service_gets_the_results_and_keeps_its_slots(run, service, monkeypatch):
    url = service.process.database_url or f"sqlite:///{service.process.folder}/steelyard.db"
    monkeypatch.setenv("STEELYARD_DATABASE_URL", url)
    monkeypatch.setenv("STEELYARD_SLOTS", "7")
    database = Database(url)
    queues = sa.text(f"SELECT * FROM {'' if database.is_sqlite else 'dbos.'}queues")
    before = database.rows(queues)
    run("weigh old.csv new.csv --label churn --method classifier")
    assert database.rows(queues) == before != []
    database.engine.dispose()
    [job] = service.call("GET", "/v1/jobs", params={"limit": 1})["items"]
    assert service.weights(job)["weights"] == pytest.approx(list(pd.read_csv("old.weights.csv")["weight"]))


def test_one_table_is_enough_with_a_site_column(run):
    pd.read_csv("old.csv")[:200].to_csv("old.csv", index=False)
    run("train old.csv --label churn --site-column plan")
    run("report -o saved.json")
    assert sum(site["rows"] for site in json.loads(Path("saved.json").read_text())["sites"]) == 200
