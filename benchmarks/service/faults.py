"""200 jobs through 30 faults, on Postgres. Needs TEST_POSTGRES_BIN; takes about three minutes."""

import tempfile

from benchmarks.common import print_table
from tests.faults import run_with_faults
from tests.postgres import running_postgres

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, running_postgres() as postgres:
        counts = run_with_faults(folder, postgres, jobs=200, faults=30)
    print_table(list(counts), [list(counts.values())])
