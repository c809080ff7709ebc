"""The examples of the README and the guides run, and the docs agree with the code."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from docs import generate
from steelyard.app.cli.demo import write_tables
from tests.guides import DOCS, run_guide

ROOT = Path(__file__).parents[1]


def test_the_readme_examples_run(service, tmp_path):
    readme = (ROOT / "README.md").read_text().replace("http://127.0.0.1:8000", service.url)
    commands, library, make, curl, client = re.findall(r"```\w+\n(.*?)```", readme, re.DOTALL)
    assert make.startswith("make serve")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "STEELYARD_URL": service.url}

    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    assert "The source helps" in run("bash", "-ec", commands)
    assert (tmp_path / "scored.csv").read_text().startswith("prediction,")
    assert "The source helps" in run(sys.executable, "-c", library)
    output = run("bash", "-ec", curl.replace(". .venv/bin/activate", ""))
    assert all(part in output for part in ("row_id,weight", "The source helps", '"probabilities":[['))
    assert re.fullmatch(r"\[('(yes|no)',? ?){5}\]\n", run(sys.executable, "-c", client))


@pytest.fixture
def demo_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    write_tables(tmp_path)


@pytest.mark.parametrize(
    "page",
    [
        "large-results.md",
        "estimates.md",
        "generation.md",
        "large-tables.md",
        "library.md",
        "monthly.md",
        "sites.md",
        "other-columns.md",
        "populations.md",
        "predictions.md",
        "relational.md",
    ],
)
def test_a_guide_prints_what_it_shows(page, demo_tables):
    run_guide(page)


@pytest.mark.parametrize("page", ["calling.md", "production.md", "promoting.md"])
def test_a_guide_to_the_service_prints_what_it_shows(page, service, demo_tables):
    run_guide(page, service.url)


@pytest.mark.parametrize("page", generate.PAGES, ids=lambda page: page.name)
def test_a_generated_page_follows_the_code(page):
    assert page.read_text() == generate.renewed(page), "Run `python docs/generate.py`."
    assert re.findall(f".*{generate.UNDESCRIBED}.*", page.read_text()) == []


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_links_lead_somewhere():
    pages = [*ROOT.glob("*.md"), *DOCS.rglob("*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!https?:)([^)]+)", prose(page))]
    assert [(page.name, link) for page, link in links if not leads_somewhere(page, link)] == []
