"""Tables that stay where they are read as their uploads would, stay as they were pinned, and are guarded."""

import gzip
import os

import numpy as np
import psycopg
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steelyard.core.errors import InputError
from steelyard.core.tables import frames, picked, scan
from steelyard.core.tables.conditions import Condition
from steelyard.core.tables.frames import as_scan, as_table
from steelyard.core.tables.options import NO_OVERRIDES, ReadOptions
from steelyard.core.tables.references import pinned
from steelyard.core.tables.references.reference import Reference
from steelyard.core.tables.references.urls import ANY_URL, NO_URL, Address, AllowedUrls

N = np.arange(90)
TABLE = pa.table(
    {
        "n": N,
        "x": pa.array(N / np.where(N < 60, 1, 4), mask=N % 7 == 0),
        "kind": np.array(["a", "b", "c"])[N % 3],
        "at": np.datetime64("2024-01-01", "us") + N * 86_400_000_000,
        "year": 2022 + N // 30,
        "city": np.array(["New York", "a/b"])[N // 15 % 2],
    }
)


def write(place, format="parquet", filesystem=None):
    options = {"partitioning": ["year", "city"], "partitioning_flavor": "hive", "filesystem": filesystem}
    ds.write_dataset(TABLE, place, format=format, max_rows_per_group=4, preserve_order=True, **options)
    return place


def refusal(code, call, *arguments):
    with pytest.raises(InputError) as caught:
        call(*arguments)
    assert caught.value.code == code, caught.value
    return str(caught.value)


@pytest.fixture
def few_settle(monkeypatch):
    monkeypatch.setattr(pinned, "_settling_rows", lambda files, most: np.arange(5))


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_partitioned_files_answer_as_the_frame_does(tmp_path, format, few_settle):
    (write(tmp_path, format) / "_SUCCESS").touch()
    (tmp_path / "README.md").write_text("Orders")
    reference = Reference.of(Address.of(tmp_path.as_uri()), NO_OVERRIDES, ANY_URL)
    found, frame = Reference.model_validate_json(reference.model_dump_json()).scan(ANY_URL), as_scan(TABLE)
    assert found.columns == frame.columns and found.table().data.equals(frame.table().data)
    assert "README.md" in found.table([]).notes[0].message
    where = {"Year": Condition(min=2023), "kind": ["A", "c"], "x": Condition(other_than=[None])}
    expected = frame.where(where, "t").table().data
    assert found.where(where, "t").table().data.equals(expected)
    parts = [found.take(part).where(where, "t", is_part=True) for part in found.parts(5)]
    batches = [batch.data for part in parts if part.rows for batch in part.batches(3)]
    assert len(parts) == 5 and pa.concat_tables(batches).equals(expected)


def test_a_condition_on_folders_opens_no_other_file(tmp_path, monkeypatch):
    found = as_scan(write(tmp_path))
    opened, real = set(), type(found.store).open
    monkeypatch.setattr(type(found.store), "open", lambda self, name: opened.add(name) or real(self, name))
    assert found.where({"kind": "a", "year": 2023, "city": "a/b"}, "t").table().rows == 5
    assert opened == {"year=2023/city=a%2Fb/part-0.parquet"}


def test_globs_datasets_and_streams(tmp_path, monkeypatch):
    expected = as_table(TABLE).data
    write(tmp_path)
    assert as_table(f"{tmp_path}/**/*.parquet").data.equals(expected)
    assert as_table(f"{tmp_path}/year=202[34]").data.equals(expected.slice(30))
    dataset = ds.dataset(tmp_path, partitioning="hive")
    assert as_table(dataset.filter(ds.field("n") >= 30)).data.equals(expected.slice(30))
    monkeypatch.setattr(frames, "HELD_BYTES", 100)
    for stream in (dataset, TABLE.to_reader(10)):
        found = as_scan(stream)
        assert found.sha256 and found.table().data.equals(expected)
    assert "no Parquet or CSV" in refusal("no_files", as_scan, f"{tmp_path}/*.csv")


def test_files_may_differ_in_their_columns_and_a_bad_cell_is_named(tmp_path, few_settle):
    pq.write_table(pa.table({"a": range(9), "b": range(9)}), tmp_path / "1.parquet")
    pq.write_table(pa.table({"a": ["1.5", "2", "n/a", "soon"]}), tmp_path / "2.parquet", row_group_size=2)
    found = as_scan(tmp_path)
    assert found.take(slice(8, 12)).table().data.to_pydict() == {
        "a": [8, 1.5, 2, None],
        "b": [8, *[None] * 3],
    }
    for read in (found.table, lambda: list(found.batches(5)), lambda: found.where({"a": 1}, "t")):
        assert "2.parquet, row 4, column 'a': 'soon'" in refusal("wrong_type", read)
    assert as_table(tmp_path, ReadOptions(missing=["soon"])).rows == 13


def test_csv_files_keep_one_order_of_dates(tmp_path, few_settle):
    (tmp_path / "1.csv").write_text("day;sum\n" + "".join(f"{day}/02/2024;1,5\n" for day in range(11, 20)))
    (tmp_path / "2.csv.gz").write_bytes(gzip.compress(b"sum;day\n2,25;03/04/2024\n"))
    [last] = as_scan(tmp_path).take(slice(9, None)).table().data.to_pylist()
    assert (last["day"].month, last["sum"]) == (4, 2.25)
    (tmp_path / "3.csv").write_text("day;sum\n01/01/2024;1\n04/25/2024;1\n")
    assert "3.csv, row 2, column 'day'" in refusal("wrong_type", as_scan, tmp_path)


def test_a_reference_stays_what_it_was_or_fails(tmp_path):
    for number in range(2):
        pq.write_table(TABLE, tmp_path / f"{number}.parquet", row_group_size=10)
    found = as_scan(tmp_path)
    assert as_scan(tmp_path).sha256 == found.sha256
    pq.write_table(TABLE, tmp_path / "new.parquet")
    assert found.table().rows == 180 and as_scan(tmp_path).sha256 != found.sha256
    next(batches := found.batches(10))
    os.utime(tmp_path / "0.parquet", ns=(1, 1))
    assert "0.parquet has changed" in refusal("dataset_changed", list, batches)
    (tmp_path / "1.parquet").unlink()
    assert "1.parquet is gone" in refusal("dataset_changed", found.take(slice(90, None)).table)


def test_only_what_is_allowed_is_read_after_links_and_steps_up(tmp_path):
    inside, outside = write(tmp_path / "data"), write(tmp_path / "data-secret")
    allowed = AllowedUrls.of("SETTING", [inside.as_uri()])

    def pin(path, allowed=allowed):
        return Reference.of(Address.of(f"file://{path}"), NO_OVERRIDES, allowed)

    (inside / "circle").symlink_to(inside)
    reference = pin(f"{outside}/../data")
    assert reference.scan(allowed).rows == 90
    for path in (
        outside,
        f"{inside}/../data-secret",
        f"{inside}/%2e%2e/data-secret",
        f"{inside}*",
        tmp_path / "no",
    ):
        assert "SETTING" in refusal("url_not_allowed", pin, path)
    refusal("url_not_allowed", pin, inside, NO_URL)
    refusal("url_not_allowed", reference.scan(NO_URL).table)
    file = next(inside.glob("year=*/*/*.parquet"))
    file.rename(moved := outside / "moved.parquet")
    file.symlink_to(moved)
    refusal("url_not_allowed", pin, inside)
    refusal("url_not_allowed", reference.scan(allowed).table)


def test_the_guard_of_buckets_and_databases():
    allowed = AllowedUrls.of("SETTING", ["s3://bucket/in/", "postgresql://reader@db:5432/sales"])
    for url in ("s3://bucket/in", "s3://bucket/x/../in/a", "postgres://reader@db/sales?table=a"):
        allowed.check(Address.of(url))
    outside = ["s3://bucket/in2", "s3://bucket2/in", "s3://bucket/in/../x", "postgresql://reader@db/sales2"]
    for url in (*outside, "postgresql://admin@db/sales", "postgresql://reader@db:1/sales"):
        refusal("url_not_allowed", allowed.check, Address.of(url))
    secret = ["s3://key:hush@bucket/in", "s3://key:hu/sh@bucket", "postgresql://reader:hush@db/sales"]
    options = ["postgresql://db/sales?password=hush", "s3://bucket/in?endpoint_override=hush"]
    for url in (*secret, *options, "s3://bucket/in/%2e%2e/x", "postgresql://db,hush/sales", "ftp://hush/x"):
        assert "hush" not in refusal("invalid_url", Address.of, url)


def test_a_bucket(seaweed, monkeypatch):
    if not seaweed:
        pytest.skip("needs TEST_SEAWEED_BIN")
    folder = write(f"{seaweed.new_bucket()}/orders", filesystem=seaweed.files)
    found = as_scan(f"s3://{folder}/")
    assert found.table().data.equals(as_table(TABLE).data)
    assert as_scan(f"s3://{folder}/*/city=New*").rows == 45
    path = f"{folder}/{found.pinned.files[0].name}"
    assert as_scan(f"s3://{path}").rows == 15
    # Of the same size, and maybe of the same second.
    content = seaweed.files.open_input_file(path).readall()
    with seaweed.files.open_output_stream(path) as file:
        file.write(content.replace(b"parquet-cpp", b"Parquet-cpp"))
    assert "has changed" in refusal("dataset_changed", found.table)
    seaweed.files.delete_file(path)
    assert "is gone" in refusal("dataset_changed", found.table)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hush")
    message = refusal("data_unavailable", as_scan, f"s3://{folder}/")
    assert "hush" not in message and os.environ["AWS_ACCESS_KEY_ID"] not in message


def test_a_database(postgres):
    if not postgres:
        pytest.skip("needs TEST_POSTGRES_BIN")
    url, odd = postgres.new_database(), '"a""; DROP TABLE t; --"'
    with psycopg.connect(url, autocommit=True) as link:
        link.execute(
            "CREATE TABLE t (id int PRIMARY KEY, zip text, sum numeric(8, 2),"
            "ok bool, at timestamptz, v real[]);"
            "INSERT INTO t VALUES (2, E'a,\"\\nb', 'NaN', NULL, 'infinity', NULL),"
            "(1, '007', 1.5, true, '2024-03-01 12:00+02', '{1, 0.5}');"
            f"CREATE SCHEMA s; CREATE VIEW s.{odd} AS SELECT sum FROM t"
        )
        found = as_scan(f"{url}?table=t")
        link.execute("INSERT INTO t VALUES (3)")
    kinds = ["number", "category", "number", "boolean", "datetime", "vector"]
    assert [column.type for column in found.columns] == kinds and found.parts(4) == [slice(0, None)]
    one, two = found.table().data.to_pylist()
    assert (one["zip"], one["sum"], one["ok"], one["at"].hour, one["v"]) == ("007", 1.5, True, 10, [1, 0.5])
    assert list(two.values()) == [2, 'a,"\nb', None, None, None, None]

    def read(table):
        return Reference.of(Address.of(url, table), NO_OVERRIDES, ANY_URL).scan(ANY_URL)

    assert read('s.a"; DROP TABLE t; --').rows == read("public.t").rows == 3
    for name in ("t; DROP TABLE t", "(SELECT 1) x", "pg_authid", "pg_catalog.pg_authid"):
        refusal("unknown_table", read, name)


@given(rows=st.sets(st.integers(0, 70), min_size=1), cut=st.slices(70), split=st.integers(0, 70))
def test_bits_pick_as_a_list_does(rows, cut, split):
    rows, bits, cut = np.array(sorted(rows)), picked.RowBits.below(71), slice(cut.start, cut.stop)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(picked, "_BLOCK", 16)
        bits.add(rows[:split])
        bits.add(rows[split:])
        some = picked.stretch(bits, cut)
        assert picked.at(some, np.arange(len(some))).tolist() == rows[cut].tolist()
        assert picked.within(some, split, 50).tolist() == [n - split for n in rows[cut] if split <= n < 50]


def test_codes_that_differ_in_case_stay_apart_across_batches(monkeypatch):
    monkeypatch.setattr(scan, "PASS_ROWS", 2)
    found = as_scan(pa.table({"code": ["A", "b", "a", "b"]}))
    assert [found.where({"code": one}, "t").positions.tolist() for one in "aAB"] == [[2], [0], [1, 3]]
