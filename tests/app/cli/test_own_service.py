"""With no URL, a command starts its own service, and leaves nothing behind."""

import json
import os
import subprocess
import sys

import pandas as pd
import psutil

from tests.service import wait_until
from tests.tables import customers


def start(folder, line):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("STEELYARD_")}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "steelyard", *line.split()], cwd=folder, env=environment, **pipes
    )


def processes_after(command, word):
    assert any(word in line for line in iter(command.stderr.readline, ""))
    return psutil.Process(command.pid).children(recursive=True)


def have_ended(processes):
    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(has_ended, processes))


def test_results_stay_and_processes_do_not(tmp_path):
    pd.DataFrame(customers(3000)).to_csv(tmp_path / "old.csv", index=False)
    pd.DataFrame(customers(60, 0.5, seed=1)).to_csv(tmp_path / "new.csv", index=False)
    (tmp_path / "numpy.py").write_text("raise SystemExit('a file of the user was imported')")
    train = "train old.csv new.csv --label churn --method"

    with start(tmp_path, f"{train} tradaboost --learner forest -p rounds=1000") as killed:
        processes = processes_after(killed, "Boosting")
        killed.kill()
    assert len(processes) >= 3  # the service, its fork server and the job
    wait_until(lambda: have_ended(processes))

    with start(tmp_path, f"{train} pooled") as finished:
        processes = processes_after(finished, "Read new.csv")
        out, err = finished.communicate()
    assert finished.returncode == 0, err
    wait_until(lambda: have_ended(processes))
    assert (tmp_path / "model.steelyard").is_file()

    jobs = json.loads(start(tmp_path, "jobs --json").communicate()[0])
    assert [job["status"] for job in jobs] == ["succeeded", "cancelled"]
    assert jobs[0]["model_id"] in out
