import io
import json
import sys
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest

from steelyard.app.cli import main
from tests.logic import DECLARATIONS, SOURCE, world
from tests.tables import customers


@pytest.fixture(autouse=True)
def folder(service, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STEELYARD_URL", service.url)
    pd.DataFrame(customers(300)).assign(row_no=range(300)).to_csv("old.csv", index=False)
    pd.DataFrame(customers(80, 0.7, seed=1)).assign(row_no=range(300, 380)).to_csv("new.csv", index=False)


@pytest.fixture
def run(capsys):
    def run(line, *more):
        with pytest.raises(SystemExit) as ended:
            main([*line.split(), *more])
        assert ended.value.code == 0
        return capsys.readouterr()

    return run


def refusal(line):
    with pytest.raises(SystemExit) as ended:
        main(line.split())
    assert ended.value.code.startswith("steelyard: ")
    assert ended.value.code.isprintable()
    return ended.value.code


def test_version(run):
    assert run("--version").out == f"steelyard {version('steelyard')}\n"


def test_train_and_use_the_model_in_every_way(run, service, monkeypatch):
    out, err = run("train old.csv new.csv --label churn --method tradaboost -p rounds=3 --alias cli-churn")
    assert "Read old.csv: 300 rows, 5 columns" in err
    assert "Warning:" in err and "row_no" in err
    assert "A model of churn was trained." in out and "model.steelyard" in out
    assert "<svg" in Path("model.report.html").read_text()

    [job] = json.loads(run("jobs --json --limit 1").out)
    assert job["model_id"] in run("jobs --status succeeded").out.splitlines()[1]
    assert "Next: Train with auto" in run("report -o saved.json").out
    assert json.loads(run("report --json", job["id"]).out) == json.loads(Path("saved.json").read_text())
    assert service.report(job)["params"]["rounds"] == 3

    served = run("predict cli-churn new.csv").out
    assert len(served.splitlines()) == 81
    scores = run("evaluate cli-churn new.csv").out
    assert "On 80 labelled rows" in scores
    run("predict cli-churn new.csv -o served.json")
    monkeypatch.setenv("STEELYARD_URL", "not a URL, and not needed")
    pd.read_csv("new.csv").to_csv("commas.csv", sep=";", decimal=",", index=False)
    assert run("predict model.steelyard commas.csv --read decimal=, --read missing=?").out == served
    assert run("evaluate model.steelyard new.csv").out == scores
    run("predict model.steelyard new.csv -o offline.json")
    assert Path("offline.json").read_text() == Path("served.json").read_text()

    Path("short.csv").write_text("age,plan\n30,plus\n")
    assert "spend" in refusal("predict model.steelyard short.csv")
    assert "--read decimal" in refusal("predict model.steelyard new.csv --read decimal=x")
    assert "--query" in refusal("predict model.steelyard new.csv --query churn")
    assert "is an input" in refusal("predict model.steelyard new.csv -o model.steelyard")


def test_weigh_one_file_split_in_two(run):
    parts = [pd.read_csv(f"{site}.csv").assign(site=site) for site in ("old", "new")]
    pd.concat(parts).to_csv("all.csv", index=False)
    sides = "--source-where site=old --target-where site=new"
    out, err = run(f"weigh all.csv all.csv {sides} --label churn --method classifier --id-column row_no")
    assert err.count("Read all.csv") == 1
    assert "differs from the source most in age" in out
    weights = pd.read_csv("all.weights.csv")
    assert list(weights["row_id"]) == list(range(300))
    assert weights["weight"].corr(parts[0]["age"]) > 0.5


def test_generate(run):
    assert "25 labelled rows" in run("generate old.csv new.csv --label churn --rows 25").out
    assert pd.read_csv("new.generated.csv").shape == (25, 4)
    assert "The first rows" in Path("new.generated.report.html").read_text()


def test_tamar(run):
    for name, text in {"source.mln": SOURCE, "target.mln": DECLARATIONS, "target.db": world()}.items():
        Path(name).write_text(text)
    Path("evidence.db").write_text("advises(Ann, Bob)\nteaches(Cy)\n")
    assert "of the source's 1" in run("tamar target.db --source source.mln --declarations target.mln").out
    answer = pd.read_csv(io.StringIO(run("predict model.steelyard evidence.db --query teaches").out))
    chances = dict(zip(answer["atom"], answer["probability"], strict=True))
    assert chances["teaches(Ann)"] > 0.5 > chances["teaches(Bob)"]
    header, scores = run("evaluate model.steelyard target.db --query teaches").out.splitlines()
    assert "Average precision" in header and scores.startswith("teaches")
    assert "manages &rarr; advises" in Path("model.report.html").read_text()


def test_the_demo_shows_the_source_helping(run):
    out = run("demo").out
    assert "The source helps." in out and "accuracy" in out
    assert pd.read_csv("steelyard-demo/new.csv")["churn"].count() == 100
    run("demo --data-only")
    assert "is not the demo's" in refusal("demo --data-only .")


def test_users_text_stays_text(run, monkeypatch):
    odd = "[red]\x1b[2J\u202e名"
    for name in ("old.csv", "new.csv"):
        table = pd.read_csv(name).rename(columns={"age": f"{odd}age", "row_no": f"{odd}id"})
        table.replace({"left": f"{odd}left"}).to_parquet(f"{odd}{name}.parquet")
    tables = f"{odd}old.csv.parquet", f"{odd}new.csv.parquet"
    shown = "".join(run("train --label churn --method pooled", *tables))
    assert r"[red]\x1b[2J\u202e名old.csv.parquet" in shown
    assert f"{odd}left" in run("predict model.steelyard", tables[1]).out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown += run("predict model.steelyard", tables[1]).out
    assert "名left" in shown
    assert not {"\x1b", "\u202e"} & set(shown)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("train old.csv absent.csv --label churn", "no file absent.csv"),
        ("train old.csv none/*.csv --label churn", "STEELYARD_DATA_URLS"),
        ("train old.csv --label churn", "a source and a target"),
        ("train old.csv new.csv --label chrun", "chrun"),
        ("train old.csv new.csv", "label"),
        ("train old.csv new.csv --label churn -p rounds", "NAME=VALUE"),
        ("train old.csv new.csv --label churn --alias a/b", "alias"),
        ("train old.csv new.csv --label churn --read colour=red", "old.csv: There is no option"),
        ("train old.csv new.csv --label churn --method pooled --time-limit 0.001", "time limit"),
        ("train old.csv new.csv --label churn -o absent/model.steelyard", "no folder absent"),
        ("train old.csv new.csv --label churn --data-dir here", "--data-dir"),
        ("weigh old.csv new.csv -o ./old.csv", "is an input"),
        ("weigh old.csv new.csv -o weights.ods", ".parquet"),
        ("style old.csv new.csv", "steelyard: "),
        ("predict absent.steelyard new.csv", "no file absent.steelyard"),
        ("predict old.csv new.csv", "not a Steelyard model"),
        ("predict absent new.csv", "no model or alias 'absent'"),
        ("report job_absent", "no job"),
        ("jobs --status asleep", "status"),
        ("jobs --url localhost", "http://"),
    ],
)
def test_a_mistake_is_one_line_and_changes_no_file(line, named):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert named in refusal(line)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_reading_note_names_its_column(run):
    pd.read_csv("old.csv").assign(share=[f"{at % 90}%" for at in range(300)]).to_csv("old.csv", index=False)
    said = run("train old.csv new.csv --label churn --method pooled --ignore share").err
    assert "'share': Read percentages as fractions" in said
