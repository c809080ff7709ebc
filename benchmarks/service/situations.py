"""What a user waits for with each kind of target and of file, in the library, the client and the command.

python -m benchmarks.service.situations [--shape mixed|orders|survey] [SOURCE_ROWS ...]

It takes about five minutes.
"""

import logging
import shutil
from functools import partial
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.dataset
import pyarrow.feather
import pyarrow.parquet as pq
import pyreadstat

import steelyard
from benchmarks.service.interfaces import command, from_command_line, once, print_by_size
from benchmarks.shapes import LABELLED, draw
from steelyard.core.tasks.warm import warm_up
from tests.service import running_service

FLAGS = {"segments": "--segment", "site_column": "--site-column"}


def dated(table, first, days):
    moments = np.random.default_rng(first).integers(first * 24, (first + days) * 24, table.num_rows)
    return table.append_column("when", pa.array((moments * 3600).astype("datetime64[s]")))


def with_sites(table, sites):
    own = np.random.default_rng(0).integers(0, sites, table.num_rows)
    return table.append_column("shop", pa.array(np.char.add("shop", own.astype(str))))


def in_other_terms(target):
    return target.set_column(target.column_names.index("x0"), "X 0 (cents)", pc.multiply(target["x0"], 100))


def vectors(rows, labelled, moved):
    rng, centres = np.random.default_rng(labelled), np.random.default_rng(0).normal(size=(11, 128))
    y = rng.integers(0, 10, rows)
    X = 0.4 * centres[y] + rng.normal(size=(rows, 128)) + moved * centres[10]
    names = pa.array(np.char.add("kind", y.astype(str)), mask=np.arange(rows) >= labelled)
    return pa.table({"photo": pa.FixedSizeListArray.from_arrays(X.ravel(), 128), "class": names})


def situations(shape, rows):
    """Each with its tables and fields."""
    source, target, unlabelled = (
        draw(shape, *sizes).drop_columns("value")
        for sizes in ((rows, rows, 0, 1), (rows * 2 // 5, LABELLED, 1, 0), (rows * 2 // 5, 0, 1, 0))
    )
    yield "two samples", [source, target], {}
    yield "no target labels", [source, unlabelled], {}
    yield "estimates by segment", [source, target], {"segments": ["c0"]}
    yield "a later target", [dated(source, 19_000, 700), dated(unlabelled, 19_700, 30)], {}
    yield "an inferred mapping", [source, in_other_terms(target)], {}
    yield "50 sites", [with_sites(source, 50)], {"site_column": "shop"}
    yield "vectors that have moved", [vectors(rows, rows, 0), vectors(rows * 2 // 5, 0, 1)], {}


def jobs(client, folder, shape, rows):
    run = partial(command, folder)
    for name, tables, fields in situations(shape, rows):
        files = [folder / f"{side}.parquet" for side in range(len(tables))]
        for table, file in zip(tables, files, strict=True):
            pq.write_table(table, file)
        flags = [f"{FLAGS[key]}={''.join(value)}" for key, value in fields.items()]
        (own, model), (served, job) = (
            once(each.train, *files, label="class", **fields) for each in (steelyard, client)
        )
        yield f"train: {name}", own, served, run("train", *files, "--label", "class", *flags)
        seconds = once(model.predict, files[-1])[0], once(client.predict, job, files[-1])[0]
        yield "and predict its target", *seconds, run("predict", "model.steelyard", files[-1])


def files(client, folder, shape, rows):
    """One model scores the source from each kind of file, and into a workbook."""
    run, (source, target) = partial(command, folder), next(situations(shape, rows))[1]
    model, parts = steelyard.train(source, target, label="class"), folder / "data" / str(rows)
    model.save(folder / "model.steelyard")
    served, stem, outputs = client.upload_model(folder / "model.steelyard"), folder / "rows", count()
    pyarrow.csv.write_csv(source, f"{stem}.csv")
    pyarrow.feather.write_feather(source, f"{stem}.feather")
    shutil.make_archive(stem, "zip", folder, "rows.csv")
    source.to_pandas().to_excel(f"{stem}.xlsx", index=False)
    pyreadstat.write_sav(source.to_pandas(), f"{stem}.sav")
    pyreadstat.write_dta(source.to_pandas(), f"{stem}.dta")
    for ending in ("csv", "zip", "feather", "xlsx", "sav", "dta"):
        file = f"{stem}.{ending}"
        seconds = once(model.predict, file)[0], once(client.predict, served, file)[0]
        yield f"predict from .{ending}", *seconds, run("predict", "model.steelyard", file)
    seconds = once(client.predict_to, served, f"{stem}.csv", folder / "out.xlsx")[0]
    yield (
        "predict into .xlsx",
        "",
        seconds,
        run("predict", "model.steelyard", f"{stem}.csv", "-o", "out.xlsx"),
    )

    pyarrow.dataset.write_dataset(
        source, parts, format="parquet", partitioning=["c0"], partitioning_flavor="hive"
    )
    pq.write_table(target, new := folder / "new.parquet")
    reference = client.register(parts.as_uri())
    seconds = (
        once(steelyard.train, parts, new, label="class"),
        once(client.train, reference, new, label="class"),
    )
    yield "train by reference", *(each[0] for each in seconds), run("train", parts, new, "--label", "class")

    def output():
        return (parts.with_name(f"{rows}_{next(outputs)}")).as_uri()

    own, by_job = (
        once(model.predict_into, parts, output()),
        once(client.predict_into, served, reference, output()),
    )
    yield (
        "predict into a folder",
        own[0],
        by_job[0],
        run("predict", "model.steelyard", parts, "--output", output()),
    )


def main(folder, shape, sizes):
    logging.disable(logging.WARNING)
    (folder / "data").mkdir()
    urls = dict.fromkeys(("data_urls", "output_urls"), (folder / "data").as_uri())
    with running_service(folder / "service", **urls) as service, steelyard.Client(service.url) as client:
        warm_up()
        tables = [
            [row for part in (jobs, files) for row in part(client, folder, shape, rows)] for rows in sizes
        ]
    print_by_size(sizes, tables)


if __name__ == "__main__":
    from_command_line(main, __doc__)
