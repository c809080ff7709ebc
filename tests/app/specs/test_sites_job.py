from tests.app.specs.tables import draw

ROWS = [row | {"shop": f"<b>{at % 4}", "y": row["y"] if at % 4 else None} for at, row in enumerate(draw(160))]


def test_one_table_of_sites_is_trained_served_with_its_costs_and_shown(service):
    job = {"kind": "train", "source": service.upload(ROWS), "label": "y"}
    assert "site_column" in service.http.post("/v1/jobs", json=job).text
    job = service.run(**job, site_column="shop", costs={"leave": {"stay": 1000}})
    assert sorted((site["name"], site["labels"]) for site in service.report(job)["sites"])[:2] == [
        ("<b>0", 0),
        ("<b>1", 40),
    ]
    page = service.http.get(f"/v1/jobs/{job['id']}/report", headers={"Accept": "text/html"}).text
    assert 'id="sites"' in page and "&lt;b&gt;1" in page and "<b>1" not in page
    rows = [{"x": 0.4, "z": 0.4, "shop": shop} for shop in ("<b>1", "new")]
    answer = service.http.post(f"/v1/models/{job['model_id']}/predict", json={"rows": rows}).json()
    assert answer["predictions"] == ["leave"] * 2 and all(leave < 0.5 for leave, _ in answer["probabilities"])
    assert [note["code"] for note in answer["notes"]] == ["new_site"]
