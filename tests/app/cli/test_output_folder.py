from pathlib import Path

import pandas as pd

from tests.tables import customers


def test_results_go_to_a_new_folder(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("STEELYARD_URL", raising=False)
    pd.DataFrame(customers(300)).to_csv("old.csv", index=False)
    pd.DataFrame(customers(60, 0.5, seed=1)).to_csv("new.csv", index=False)
    command("train old.csv new.csv --label churn --method pooled")
    command("predict model.steelyard old.csv -o scores.parquet")
    command("predict model.steelyard old.csv --output scores")
    pd.testing.assert_frame_equal(pd.read_parquet("scores"), pd.read_parquet("scores.parquet"))
    command("predict model.steelyard old.csv --output scores", refused="new or empty")
    command("weigh old.csv new.csv --label churn --output scores", refused="new or empty")
    assert "weighed" in command("weigh old.csv new.csv --label churn --output weighed").out
    assert len(pd.read_parquet("weighed")) == 300 and Path("weighed/_SUCCESS").exists()
