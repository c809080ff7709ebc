"""A clean 1,000,000 x 20 CSV uploaded and stored over HTTP, against pandas.read_csv plus to_parquet.

Also the uploads that are wide: 3 rows x 10,000 columns, and JSON Lines with 30,000 distinct keys.

python -m benchmarks.service.upload takes about half a minute. Leave OMP_NUM_THREADS unset: Arrow obeys it.
"""

import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv

from benchmarks.common import print_table, timed
from tests.service import running_service

ROWS = 1_000_000
REPEATS = 5
WIDE = 10_000


def write_file(path):
    """Twelve columns of decimals, four of integers, two of categories, one of dates and one of yes and no."""
    random = np.random.default_rng(0)
    columns = {f"measure_{n}": random.normal(size=ROWS).round(6) for n in range(12)}
    columns |= {f"count_{n}": random.integers(0, 10 ** (n + 2), ROWS) for n in range(4)}
    words = {"region": ["north", "south", "east", "west"], "plan": ["basic", "plus"], "churn": ["no", "yes"]}
    columns |= {name: pa.array(one).take(random.integers(0, len(one), ROWS)) for name, one in words.items()}
    columns["joined"] = random.integers(18_000, 20_000, ROWS).astype("datetime64[D]")
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def upload(service, path):
    with path.open("rb") as file:
        dataset = service.call("POST", "/v1/datasets", content=iter(partial(file.read, 2**20), b""))
    assert (dataset["rows"], len(dataset["columns"])) == (ROWS, 20)


def peak_memory(process, call):
    peak = 0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(call)
        while not running.done():
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.002)
        running.result()
    return peak


def wide_uploads(service):
    header = ",".join(f"c{n}" for n in range(WIDE))
    kinds = {"numbers": ["1.5", "7", "0.25"], "words": ["oak", "ash", "elm"], "dates": ["2024-03-25"] * 3}
    for kind, cells in kinds.items():
        content = "\n".join([header, *(",".join([cell] * WIDE) for cell in cells)]).encode()
        yield f"3 x {WIDE:,} {kind}", timed(partial(service.upload, content), 1)[0]
    keys = "".join(f'{{"k{n}": 1}}\n' for n in range(30_000)).encode()
    yield "30,000 keys, refused", timed(partial(refused, service, keys), 1)[0]


def refused(service, content):
    assert "the limit is" in service.http.post("/v1/datasets", content=content).text


def main():
    with tempfile.TemporaryDirectory() as folder, running_service(Path(folder, "service")) as service:
        write_file(path := Path(folder, "table.csv"))
        size = path.stat().st_size
        server = psutil.Process(service.process.popen.pid)
        service.upload(b"a,b\n1,x\n")
        idle = server.memory_info().rss
        # Watching memory takes processor time, so these uploads are not the timed ones.
        peak = max(peak_memory(server, partial(upload, service, path)) for _ in range(2))
        ours, theirs = [], []
        for _ in range(REPEATS):
            ours.append(timed(partial(upload, service, path), 1)[0])
            theirs.append(timed(lambda: pd.read_csv(path).to_parquet(Path(folder, "table.parquet")), 1)[0])
        wide = list(wide_uploads(service))
    seconds = statistics.median(ours), statistics.median(theirs)
    print_table(
        ["File (MB)", "Upload and store (s)", "pandas (s)", "Ratio"],
        [[size // 10**6, *seconds, seconds[0] / seconds[1]]],
    )
    print_table(
        ["Idle service (MB)", "Peak (MB)", "Added / file (target: under 3)", "Peak / file"],
        [[idle // 10**6, peak // 10**6, (peak - idle) / size, peak / size]],
    )
    print_table(["Wide upload", "Seconds"], wide)


if __name__ == "__main__":
    main()
