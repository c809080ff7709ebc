"""The text encoder is stored once for all models, and is in every model file."""

import numpy as np
import sqlalchemy as sa

import steelyard
from steelyard.app.store import resources
from steelyard.app.store.contents import Result, pack_result
from steelyard.app.store.migrate import opened
from steelyard.app.store.schema import chunks
from steelyard.core.features.text.download import SETTING
from tests.texts import FILMS, KITCHEN, reviews


def test_two_models_store_one_encoder_and_each_is_served_and_downloaded_whole(service, monkeypatch, tmp_path):
    monkeypatch.delenv(SETTING)
    rows = reviews(KITCHEN, labelled=False)[:20]
    model = steelyard.train(reviews(FILMS), rows, label="liked", method="source_only")
    [packed] = pack_result(Result({}, model=model), None)
    url = service.process.database_url or f"sqlite:///{service.process.folder / 'steelyard.db'}"
    with opened(url) as database:
        ids, sizes = [], []
        for _ in range(2):
            with database.write() as connection:
                ids.append(resources.add(connection, packed))
            sizes.append(database.first(sa.select(sa.func.sum(sa.func.length(chunks.c.data))))[0])
    assert sizes[0] > 20e6 and sizes[1] - sizes[0] < 1e6

    # This server has no encoder of its own, so it reads the stored one.
    assert service.http.delete(f"/v1/models/{ids[0]}").is_success
    expected = model.predict(rows).output
    assert np.allclose(service.predict(ids[1], rows)["probabilities"], expected, atol=1e-6)
    file = tmp_path / "model"
    file.write_bytes(service.http.get(f"/v1/models/{ids[1]}/content").content)
    assert np.allclose(steelyard.load_model(file).predict(rows).output, expected)
