"""The built wheel holds the whole tree, and does the whole job away from it."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.service import running_service
from tests.tables import customers, quick_job

ROOT = Path(__file__).parents[1]
FOLDERS = ("app", "core", "migrations")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution of a clean copy, as a release is."""
    copy = tmp_path_factory.mktemp("source")
    for folder in (*FOLDERS, "src"):
        junk = shutil.ignore_patterns("__pycache__", "*.egg-info")
        shutil.copytree(ROOT / folder, copy / folder, symlinks=True, ignore=junk)
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, copy)
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", copy], check=True, capture_output=True)
    with zipfile.ZipFile(next(copy.glob("dist/*.whl"))) as archive:
        yield archive


def test_the_wheel_matches_the_tree(wheel):
    files = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*") if path.is_file()]
    expected = {f"steelyard/{path.relative_to(ROOT)}" for path in files if "__pycache__" not in path.parts}
    expected |= {f"steelyard/{name}" for name in ("__init__.py", "__main__.py", "py.typed")}
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


@pytest.mark.slow
def test_the_wheel_serves(wheel, tmp_path, monkeypatch):
    wheel.extractall(tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    where = [sys.executable, "-c", "import steelyard.app as app; print(app.__file__)"]
    assert subprocess.check_output(where, text=True, cwd=tmp_path).startswith(str(tmp_path / "site"))
    with running_service(tmp_path / "data") as service:
        job = service.run(**quick_job(service))
        assert len(service.predict(job["model_id"], customers(3))["predictions"]) == 3
        page = service.http.get(f"/v1/jobs/{job['id']}/report", headers={"Accept": "text/html"})
        assert page.headers["content-type"].startswith("text/html")


def test_the_core_imports_nothing_of_the_service():
    code = "import sys, steelyard.core; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"steelyard.app", "fastapi", "sqlalchemy", "dbos", "torch", "cvxpy"} & set(loaded)
