"""Jobs on tables that are too large to load, with the room made small."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import steelyard
from steelyard.core.align import aligned, sampling
from steelyard.core.align.sampling import SampleRoles, draw
from steelyard.core.tables import scan
from steelyard.core.tables.frames import as_scan


def table(rows, seed=0, shift=0.0):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, rows))
    y = np.where(rng.random(rows) < 1 / (1 + np.exp(4.5 - x - shift)), "rare", "usual")
    site = np.where(np.arange(rows) < 30, "small", "large")
    return pa.table(
        {"x": x + shift, "z": z, "y": y, "site": site, "group": rng.integers(rows // 8, size=rows)}
    )


@pytest.fixture(autouse=True)
def little_room(monkeypatch):
    monkeypatch.setattr(scan, "PASS_ROWS", 7000)
    monkeypatch.setattr(sampling, "MOST_ROWS", 4000)
    monkeypatch.setattr(aligned, "FEWEST_ROWS", 0)


@pytest.mark.parametrize("group", [None, "group"])
def test_rare_classes_small_sites_and_groups_are_kept_and_weights_undo_that(group):
    rows, roles = table(100_000), SampleRoles("y", "site", group, ["x", "z"])
    drawn = draw(as_scan(rows), roles, 4000, 4000)
    some, is_rare = rows.take(drawn.places), np.array(rows["y"]) == "rare"
    assert 3600 < len(some) < 4400 and Counter(some["site"].to_pylist())["small"] == 30
    assert is_rare[drawn.places].mean() > 1.5 * is_rare.mean()
    assert drawn.weight.sum() == pytest.approx(100_000, rel=0.12)
    assert drawn.weight @ is_rare[drawn.places] == pytest.approx(is_rare.sum(), rel=0.2)
    assert drawn.whole_groups == (np.isin(rows["group"], some["group"]).sum() == len(some)) == bool(group)
    backwards = draw(as_scan(rows.take(np.arange(100_000)[::-1])), roles, 4000, 4000)
    assert (99_999 - backwards.places[::-1]).tolist() == drawn.places.tolist()


def test_a_few_huge_groups_and_rows_that_are_all_alike_still_give_a_fair_sample():
    rows = pa.table(
        {"x": np.arange(50_000) % 2, "y": np.arange(50_000) / 7, "group": np.arange(50_000) // 10_000}
    )
    drawn = draw(as_scan(rows), SampleRoles("y", None, "group", ["x"]), 4000, 4000)
    assert not drawn.whole_groups and not np.ptp(drawn.weight)
    assert np.bincount(drawn.places // 10_000) == pytest.approx([800] * 5, rel=0.15)


def test_training_keeps_every_target_label_and_the_true_share_of_a_rare_class(tmp_path):
    source, target = table(200_000).select(["x", "z", "y"]), table(20_000, 1)
    ds.write_dataset(source, tmp_path, format="parquet", max_rows_per_file=50_000, max_rows_per_group=50_000)
    labels = pa.array(target["y"].to_pylist(), mask=np.arange(20_000) % 100 > 0)
    given = target.select(["x", "z"]).append_column("y", labels)
    model = steelyard.train(tmp_path, given, label="y", method="source_only")
    [of_source], of_target = model.report["sources"], model.report["target"]
    assert (of_source["rows"], of_target["rows"], model.report["target_labels"]) == (200_000, 20_000, 200)
    assert (
        of_source["sample"]["rows"] < 4400 and "all its 200 labelled rows" in of_target["sample"]["summary"]
    )
    # The sample has three times that share.
    share = np.mean(np.array(source["y"]) == "rare")
    assert np.asarray(model.predict(target).probabilities)[:, 0].mean() == pytest.approx(share, rel=0.25)


def test_weights_that_were_fitted_on_a_sample_cover_every_row_and_can_be_trained_with():
    source = table(30_000).select(["x", "z", "y"]).append_column("id", pa.array(np.arange(30_000) + 7))
    target, fields = table(1500, 1, shift=0.5).select(["x", "z", "y"]), {"label": "y", "id_column": "id"}
    weights = steelyard.weigh(source, target, method="classifier", **fields)
    assert weights.row_ids == source["id"].to_pylist() and weights.weights.mean() == pytest.approx(1)
    assert weights.report["sources"][0]["sample"]["rows"] < 4400
    assert np.average(source["x"], weights=weights.weights) == pytest.approx(0.5, abs=0.1)
    used = steelyard.train(source, target, method="weighted", params={"weights": weights}, **fields).weights
    usual = np.array(source["y"])[positions := used.values["position"].to_numpy()] == "usual"
    assert np.corrcoef(used.weights[usual], weights.weights[positions][usual])[0, 1] > 0.99


def test_a_job_of_sites_keeps_a_small_site_whole():
    rows = table(60_000).select(["x", "z", "y", "site"])
    report = steelyard.train(rows, label="y", site_column="site", time_limit=3).report
    assert {site["name"]: site["labels"] for site in report["sites"]}["small"] == 30
    assert report["target"]["rows"] == 60_000 and report["target"]["sample"]["rows"] < 4400
