"""A command answers alike through a service, from the data folder, and with a model's file."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest

from steelyard import Client
from steelyard.app.cli.terminal import as_options
from steelyard.core.compiled.walks import compiled_loops
from tests.tables import customers

ASKED = "--id-column ref --interval 0.8 --explain 2"


@pytest.fixture(scope="module")
def models(service):
    compiled_loops()  # As a service has them. Without them the last digit may differ.
    with Client(service.url) as client:
        tables = customers(150), customers(40, 0.5, seed=1)
        jobs = [client.train(*tables, label="spend", method=method) for method in ("auto", "pooled")]
    return [job.model_id for job in jobs]


@pytest.fixture(autouse=True)
def rows(service, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("STEELYARD_URL", raising=False)
    url = service.process.database_url or f"sqlite:///{service.process.folder}/steelyard.db"
    monkeypatch.setenv("STEELYARD_DATABASE_URL", url)
    rows = pd.DataFrame(customers(60, 0.5, seed=2)).assign(
        ref=[f"{n:03}" for n in range(60)], site=["a", "b"] * 30
    )
    rows.loc[0, "plan"] = "gold"
    rows.to_csv("rows.csv", index=False)
    rows[::2].to_csv("a.csv", index=False)
    return rows


def test_models(service, command, models, rows):
    (model, other), url, stored = models, f"--url {service.url}", service.upload("rows.csv")
    with Client(service.url) as client:
        client.download(model, "m.steelyard")
        answer = client.predict(
            model, {"dataset": stored, "where": {"site": "a"}}, id_column="ref", interval=0.8
        )
        job = client.run("predict", model=model, dataset="a.csv", id_column="ref", interval=0.8, explain=2)
        by_job = client.download(job, "job.csv").read_text()
    part = f"{stored} --where site=a"
    ways = [
        f"{model} a.csv {url}",
        f"{model} {part} {url}",
        f"{model} a.csv",
        f"{model} {part}",
        "m.steelyard a.csv",
    ]

    def same(line):
        [shown] = {tuple(command(line.format(way))) for way in ways}
        return shown

    out, err = same(f"predict {{}} {ASKED}")
    table = pd.read_csv(io.StringIO(out), dtype={"ref": str})
    assert list(table["ref"]) == list(rows["ref"][::2]) == answer.ids
    assert (list(table["lower"]), list(table["upper"]), out) == (answer.lower, answer.upper, by_job)
    assert "effect_2" in table and "Note: Some values of 'plan' were in one training row or" in err
    out, _ = same(f"evaluate {{}} --against {other}")
    assert "On 30 labelled rows" in out and "\nRMSE" in out and "\nMSE" not in out
    assert json.loads(same("drift {} --json")[0])["rows"] == 30

    for place in (url, ""):
        assert "'c'" in command(f"predict {model} {part} --where site=c {place}").err
        assert "'c'" in command(f"evaluate {model} {part} --where site=c {place}").err
        command(
            f"predict {model} rows.csv --where site=a {place}", refused="`--where` selects rows of a stored"
        )
        command(f"predict {model} rows.csv --interval 90 {place}", refused="--interval: Input should be less")
        command(f"predict {other} rows.csv --interval 0.9 {place}", refused="no intervals")
        command(f"predict {model} rows.csv --read rows=3 {place}", refused="--read has no 'rows'")
        command(f"alias set three-ways {model} {place}")
        command(f"alias set three-ways {other} {place}")
        assert model in command(f"alias rollback three-ways {place}").out
    command("alias set three-ways m.steelyard")
    for line in ("alias history three-ways --json", "alias list"):
        assert command(line).out == command(f"{line} {url}").out


def test_margins_outcomes_and_new_rows(service, command):
    Path("census.csv").write_text("column,value,share\nsite,a,0.8\nsite,b,0.2\n")
    out = command("weigh rows.csv --margins census.csv --outcomes spend,churn").out
    assert "churn=left" in out and "The design effect is 1.36: the weighted rows are worth 44 " in out
    [weights] = [word for word in out.split() if word.startswith("wt_")]
    scored = command(f"score {weights} rows.csv").out
    assert list(pd.read_csv(io.StringIO(scored))["weight"]) == pytest.approx([1.6, 0.4] * 30, abs=1e-5)
    assert command(f"score {weights} rows.csv --url {service.url}").out == scored
    command("weigh rows.csv --margins census.csv -o census.csv", refused="is an input")
    command("weigh rows.csv a.csv --margins census.csv", refused="place of a target")
    Path("gap.csv").write_text("site,n\na,1\n,\nb,2\n")
    assert "empty" in command(f"score {weights} gap.csv --url {service.url}").err
    command("score rows.weights.csv rows.csv", refused="wt_")


def test_segments_and_a_threshold(service, command):
    shown = command(
        "train rows.csv a.csv --label churn --method source_only --feature age --segment site"
    ).out
    assert all(words in shown for words in ("the target", "site=a", "95% interval"))
    assert 'id="estimates"' in Path("model.report.html").read_text()
    [model] = [word for word in shown.split() if word.startswith("mdl_")]
    with Client(service.url) as client:
        job = client.run("predict", model=model, dataset="rows.csv", threshold=0)
        [rarer] = set(pd.read_csv(client.download(job, "job.csv"))["prediction"])
    for way in (f"{model} rows.csv --url {service.url}", "model.steelyard rows.csv"):
        assert set(pd.read_csv(io.StringIO(command(f"predict {way} --threshold 0").out))["prediction"]) == {
            rarer
        }
        assert f"\n{rarer}," not in command(f"predict {way} --threshold 1").out
        segments = json.loads(command(f"evaluate {way} --by site --json").out)["segments"]
        assert [one["segment"] for one in segments] == [{"site": "a"}, {"site": "b"}]
        command(f"evaluate {way} --by sight", refused="no column 'sight'")


def test_costs(command):
    train = "train rows.csv a.csv --label churn --method source_only --feature age --costs"
    command(f"""{train} '{{"left": {{"stayed": 1e9}}}}'""")
    assert "stayed," not in command("predict model.steelyard rows.csv").out
    command(f"{train} {{left", refused="--costs takes JSON")


def test_messages_name_the_options(command):
    command("--version")
    said = as_options("Set `features`, `outcomes`, `decimal=,` or `sheet`, not `source` or `auto`.")
    assert (
        said
        == "Set `--feature`, `--outcomes`, `--read decimal=,` or `--read sheet=...`, not `source` or `auto`."
    )
