"""The text encoder is stored once for all models, and is in every model file."""

import asyncio
import gc
import io
import tracemalloc

import numpy as np
import pytest
import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.operations import Operations

import steelyard
from steelyard.app.served import Served
from steelyard.app.store import downloads, resources
from steelyard.app.store.contents import Result, pack_result
from steelyard.app.store.migrate import opened
from steelyard.app.store.schema import chunks
from steelyard.core import storable
from steelyard.core.features.text.download import SETTING
from steelyard.migrations.versions import v3_attachment_uses
from tests.tables import customers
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


@pytest.fixture
def database(database_url, tmp_path):
    with opened(database_url or f"sqlite:///{tmp_path}/test.db") as database:
        yield database


def store(database, value):
    attachments = {}
    parts = {"content": io.BytesIO(storable.to_bytes(value, attachments))}
    with database.write() as connection:
        return resources.add(connection, resources.Packed("model", {}, parts, attachments=attachments))


def test_an_encoder_goes_with_its_last_model_also_in_an_upgraded_database(database):
    shared, orphan = storable.attachment(b"shared"), storable.attachment(b"orphan")
    first, second, gone = store(database, [shared]), store(database, [shared]), store(database, [orphan])
    with database.write() as connection:
        connection.execute(resources.resources.delete().where(resources.resources.c.id == gone))
        connection.exec_driver_sql("DROP TABLE attachment_uses")
        with Operations.context(MigrationContext.configure(connection)):
            v3_attachment_uses.upgrade()
    later = store(database, [shared])
    for model in first, later, second:
        assert resources.existing(database, [shared.digest, orphan.digest]) == {shared.digest}
        resources.delete(database, "model", model)
    assert not database.rows(sa.select(chunks))


def loaded_after(served, ids):
    async def ask():
        return [(await served.get("model", one)).value for one in ids] and list(served._loaded)

    return asyncio.run(ask())


def test_an_encoder_counts_once_in_the_cache_and_in_each_download(database):
    one, other = (storable.attachment(letter * 1_000_000) for letter in (b"a", b"b"))
    ids = [store(database, [each]) for each in (one, one, one, other)]
    served = Served(database, 7_000_000)
    assert loaded_after(served, ids[:3]) == ids[:3]
    assert loaded_after(served, ids[3:]) == ids[3:]
    assert downloads.model_cost(database, ids[0]) > downloads.FILE_COST + 3_000_000


def test_small_models_keep_the_cache_within_its_setting(database):
    rows = [row | {"note": f"code {n % 100}"} for n, row in enumerate(customers(300))]
    model = steelyard.train(rows, rows[:50], label="churn", method="source_only")
    ids, served = [store(database, model) for _ in range(30)], Served(database, 500_000)
    loaded_after(served, ids[:1])
    tracemalloc.start()
    try:
        assert len(loaded_after(served, ids)) > 1
        for loaded in served._loaded.values():
            loaded.value.predict(rows[:1])
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] < 500_000
    finally:
        tracemalloc.stop()
