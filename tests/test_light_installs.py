"""The light installs, each in an environment of its own. `make test-light` makes them and runs these."""

import json
import os
import re
import subprocess
import tomllib
from importlib.metadata import distributions
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import steelyard
from steelyard.app.cli import main
from steelyard.core.compiled.walks import WORTH_LOADING
from steelyard.core.learners.registry import LEARNERS
from steelyard.core.methods import METHODS
from tests.logic import DECLARATIONS, SOURCE, world
from tests.tables import customers
from tests.texts import FILMS, KITCHEN, reviews

ROOT = Path(__file__).parents[1]
FOLDER = os.environ.get("TEST_LIGHT_INSTALLS")
light = pytest.mark.skipif(not FOLDER, reason="`make test-light` makes the environments.")

ANSWERS = """
import json, pathlib, steelyard
for path in pathlib.Path().glob("*.steelyard"):
    model = steelyard.load_model(path)
    answer = model.predict("new.csv", explain=2, interval=0.8 if model.describe()["max_interval"] else None)
    model.evaluate("new.csv"), model.drift("new.csv"), model.report
    path.with_suffix(".json").write_text(json.dumps(answer.output.tolist()))
"""


def run(install, program, *arguments, fails=False):
    """What a program of that environment prints, on standard error if it `fails`."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    command = [Path(FOLDER, install, "bin", program), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    assert bool(done.returncode) == fails, done.stderr
    return done.stderr if fails else done.stdout


def megabytes(paths):
    return sum(path.stat().st_blocks * 512 for path in paths if path.is_file()) / 1e6


def added_megabytes(install):
    """Beyond what every virtual environment starts with."""
    own = re.compile(r"pip\b|setuptools|pkg_resources|_distutils_hack")
    packages = [
        path for path in Path(FOLDER, install).glob("lib/*/site-packages/*") if not own.match(path.name)
    ]
    return megabytes(file for path in packages for file in [path, *path.rglob("*")])


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_groups_ask_for_nothing_but_what_the_whole_install_does():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    asked = {package for group in project["dependency-groups"].values() for package in group}
    assert asked <= set(project["project"]["dependencies"])


def test_the_whole_install_is_small_and_has_nothing_of_nvidia():
    locked = set(re.findall(r"^[\w-]+", (ROOT / "requirements.lock").read_text(), re.MULTILINE))
    found = [each for each in distributions() if each.name.lower().replace("_", "-") in locked]

    assert not [name for name in locked if "nvidia" in name]
    assert 500 < megabytes(Path(file.locate()) for each in found for file in each.files) < 1300


@light
@pytest.mark.parametrize(
    ("install", "rows"), [("client", "rows"), ("old-client", "__import__('pandas').DataFrame(rows)")]
)
def test_the_client_does_a_whole_job(install, rows, service):
    pd.DataFrame(customers(200)).to_csv("old.csv", index=False)
    code = f"""
import steelyard
rows = {customers(60, 0.5, seed=1)!r}
rows = {rows}
with steelyard.Client({service.url!r}) as client:
    job = client.train("old.csv", rows, label="churn", method="pooled")
    client.download(job, "churn.steelyard")
    assert client.report(job) and len(client.weights(client.weigh("old.csv", rows)).weights) == 200
    print(*client.predict(job, rows).predictions)
"""
    said = run(install, "python", "-c", code).split()

    assert said == steelyard.load_model("churn.steelyard").predict(customers(60, 0.5, seed=1)).predictions


@light
def test_the_client_leaves_old_packages_as_they_were():
    code = "import numpy, pyarrow, sqlalchemy; print(*(m.__version__ for m in (numpy, pyarrow, sqlalchemy)))"
    assert re.fullmatch(r"1\.\S+ 15\.\S+ 1\.4\.\S+\n", run("old-client", "python", "-c", code))


@light
def test_a_model_of_every_method_and_learner_answers_as_in_the_whole_install():
    old, new = customers(150), customers(60, 0.5, seed=1)
    pd.DataFrame(new).to_csv("new.csv", index=False)
    jobs = [{"method": name} for name in METHODS["train"]]
    jobs += [{"method": "pooled", "learner": name} for name in LEARNERS]
    jobs += [{"method": "tradaboost", "params": {"variant": "authors"}}]
    jobs += [
        {"method": "auto", "label": "spend"},
        {"method": "auto", "target": [{**r, "churn": None} for r in new]},
    ]
    expected = []
    for number, job in enumerate(jobs):
        usual = {
            "source": [old[:75], old[75:]],
            "target": new,
            "label": "spend" if "r2" in job["method"] else "churn",
        }
        model = steelyard.train(**usual | job)
        model.save(f"{number}.steelyard")
        expected.append(model.predict("new.csv").output)
    run("scoring", "python", "-c", ANSWERS)

    for number, output in enumerate(expected):
        np.testing.assert_allclose(json.loads(Path(f"{number}.json").read_text()), output, atol=1e-5)


@light
def test_the_command_scores_a_file_that_numba_would_be_loaded_for():
    model = steelyard.train(
        customers(300), customers(60, seed=1), label="churn", method="pooled", learner="forest"
    )
    model.save("forest.steelyard")
    rows = pd.DataFrame(customers(WORTH_LOADING // 90, seed=2))
    rows.to_parquet("many.parquet")
    run("scoring", "steelyard", "predict", "forest.steelyard", "many.parquet", "-o", "scored.csv")

    assert pd.read_csv("scored.csv")["prediction"].tolist() == model.predict(rows).predictions


@light
def test_a_markov_logic_model_answers():
    files = {"source.mln": SOURCE, "target.mln": DECLARATIONS, "target.db": world()}
    for name, text in (files | {"evidence.db": "advises(Ann, Bob)\nteaches(Cy)\n"}).items():
        Path(name).write_text(text)
    with pytest.raises(SystemExit, match="0"):
        main(["tamar", "target.db", "--source", "source.mln", "--declarations", "target.mln"])
    run(
        "scoring",
        "steelyard",
        "predict",
        "model.steelyard",
        "evidence.db",
        "--query",
        "teaches",
        "-o",
        "atoms.csv",
    )

    chances = pd.read_csv("atoms.csv", index_col="atom")["probability"]
    assert chances["teaches(Ann)"] > 0.5 > chances["teaches(Bob)"]


@light
def test_a_text_encoder_needs_the_text_group(monkeypatch):
    monkeypatch.delenv("STEELYARD_TEXT_ENCODER")
    model = steelyard.train(reviews(FILMS), reviews(KITCHEN, labelled=False), label="liked")
    model.save("text.steelyard")
    pd.DataFrame(reviews(KITCHEN)).to_csv("new.csv", index=False)
    command = "steelyard", "predict", "text.steelyard", "new.csv", "-o", "scored.csv"

    assert "`pip install --group text`" in run("scoring", *command, fails=True)
    run("text", *command)
    assert pd.read_csv("scored.csv")["prediction"].tolist() == model.predict("new.csv").predictions


@light
@pytest.mark.parametrize(
    ("install", "command", "remedy"),
    [
        ("client", ["steelyard", "--help"], "."),
        ("client", ["python", "-c", "from steelyard import train"], "."),
        ("client", ["python", "-c", "import steelyard; steelyard.load_model('a')"], "--group scoring"),
        ("scoring", ["python", "-c", "from steelyard import Client"], "--group client"),
        ("scoring", ["python", "-c", "import steelyard; steelyard.train([{'a': 1}], [], label='a')"], "."),
        ("scoring", ["steelyard", "serve", "--no-worker", "--port", "0"], "."),
    ],
)
def test_what_an_install_cannot_do_names_the_remedy(install, command, remedy):
    assert run(install, *command, fails=True).endswith(f"run `pip install {remedy}`.\n")


@light
@pytest.mark.parametrize(("install", "most"), [("client", 20), ("scoring", 450)])
def test_the_size_after_use(install, most):
    assert most / 4 < added_megabytes(install) < most
