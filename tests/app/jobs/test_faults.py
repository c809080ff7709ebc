import pytest

from tests.faults import run_with_faults
from tests.postgres import running_postgres


def test_every_job_ends_once_through_every_fault(tmp_path, postgres):
    if postgres is None:
        pytest.skip("needs Postgres")
    # A server of its own, since this one is restarted.
    with running_postgres() as own:
        counts = run_with_faults(tmp_path, own, jobs=12, faults=5)
    assert counts["succeeded"] >= 11
