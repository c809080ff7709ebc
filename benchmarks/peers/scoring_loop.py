"""What a user would write with PyArrow and LightGBM's default model, on one thread.

Arguments: a Parquet file to train on, a folder to score, and a new folder. It prints its figures as JSON.
"""

import json
import resource
import sys
import time
from pathlib import Path

import lightgbm
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

pa.set_cpu_count(1)
training, source, output = map(Path, sys.argv[1:])
rows = pd.read_parquet(training)
words = [name for name in rows if name.startswith("c")]
X = rows.drop(columns="y").astype(dict.fromkeys(words, "category"))
model = lightgbm.LGBMClassifier(n_jobs=1, verbose=-1).fit(X[:200_000], rows["y"][:200_000])

started = time.process_time()
model.predict_proba(X)
frame_seconds = time.process_time() - started

output.mkdir()
started, cpu = time.perf_counter(), time.process_time()
schema = pa.schema(
    {"prediction": pa.string(), "probability_no": pa.float64(), "probability_yes": pa.float64()}
)
for path in sorted(source.glob("*.parquet")):
    with pq.ParquetWriter(output / path.name, schema, use_dictionary=["prediction"]) as writer:
        for batch in pq.ParquetFile(path, read_dictionary=words).iter_batches(2**16, columns=list(X)):
            chances = model.predict_proba(batch.to_pandas())
            writer.write_table(
                pa.table([pa.array(model.classes_).take(chances.argmax(axis=1)), *chances.T], schema=schema)
            )
figures = {"seconds": time.perf_counter() - started, "cpu": time.process_time() - cpu, "frame": frame_seconds}
print(json.dumps(figures | {"mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}))
