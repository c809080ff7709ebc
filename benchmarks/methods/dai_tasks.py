"""The seven public tasks of Dai, Yang, Xue and Yu (2007), "Boosting for transfer learning", and its errors.

`read` gives a task as its files hold it, `matrices` as the library takes it, and `draw` the labelled rows.
"""

import csv
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from scipy import sparse
from sklearn.datasets import load_svmlight_files
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import OneHotEncoder

from benchmarks.common import data_folder

COLUMNS = ["SVM", "SVMt", "AUX", "TrAdaBoost(SVM)", "TSVM", "TSVMt", "TrAdaBoost(TSVM)"]

# The Reuters files circulate under names that differ from the paper's; they are matched by their sizes.
_PAPER = {
    "rec_vs_talk": ("rec vs talk", 1.102, 0.222, 0.127, 0.127, 0.080, 0.059, 0.040, 0.021),
    "rec_vs_sci": ("rec vs sci", 1.021, 0.240, 0.164, 0.153, 0.097, 0.067, 0.062, 0.013),
    "sci_vs_talk": ("sci vs talk", 0.854, 0.234, 0.177, 0.173, 0.125, 0.173, 0.106, 0.075),
    "orgs_vs_places": ("orgs vs people", 0.303, 0.494, 0.285, 0.287, 0.280, 0.358, 0.292, 0.248),
    "people_vs_places": ("orgs vs places", 0.329, 0.423, 0.440, 0.433, 0.315, 0.424, 0.436, 0.304),
    "orgs_vs_people": ("people vs places", 0.307, 0.412, 0.255, 0.257, 0.216, 0.307, 0.225, 0.179),
    "mushroom": ("edible vs poisonous", 1.315, 0.127, 0.135, 0.082, 0.071, 0.439, 0.179, 0.160),
}
TASKS = list(_PAPER)
NEWSGROUPS, REUTERS = TASKS[:3], TASKS[3:6]
PAPER_NAME = {task: row[0] for task, row in _PAPER.items()}
PUBLISHED = {task: dict(zip(COLUMNS, row[2:], strict=True)) for task, row in _PAPER.items()}


def reuters_file(task, domain):
    return data_folder() / "reuters" / f"{task}.{domain}.svm.gz"


@cache
def read(task):
    """The source and the target of a task other than Reuters, as Arrow tables with a `label` column."""
    if task == "mushroom":
        as_text = pyarrow.csv.ConvertOptions(true_values=[], false_values=[], strings_can_be_null=True)
        table = pyarrow.csv.read_csv(data_folder() / "mushroom" / "mushroom.csv", convert_options=as_text)
        table = table.rename_columns({"class": "label"})
        return [table.filter(pc.field("stalk-shape") == shape).drop_columns("stalk-shape") for shape in "te"]
    posts = pyarrow.parquet.read_table(data_folder() / "newsgroups" / "newsgroups.parquet")
    with (data_folder() / "newsgroups" / "splits.csv").open() as file:
        splits = [row for row in csv.DictReader(file) if row["task"] == task]
    domains = []
    for domain in ("source", "target"):
        labels = {row["group"]: row["label"] for row in splits if row["domain"] == domain}
        own = posts.filter(pc.field("group").isin(list(labels)))
        domains.append(
            pa.table({"text": own["text"], "label": [labels[g] for g in own["group"].to_pylist()]})
        )
    return domains


@cache
def matrices(task):
    """X_source, y_source, X_target, y_target, with labels 0 and 1 and plain scikit-learn features."""
    if task in REUTERS:
        Xs, ys, Xt, yt = load_svmlight_files([reuters_file(task, "source"), reuters_file(task, "target")])
        return sparse.csr_array(Xs), (ys > 0).astype(int), sparse.csr_array(Xt), (yt > 0).astype(int)
    source, target = read(task)
    both = pa.concat_tables([source, target])
    if task in NEWSGROUPS:
        words = TfidfVectorizer(stop_words="english", min_df=3, sublinear_tf=True)
        X = sparse.csr_array(words.fit_transform(both["text"].to_pylist()))
    else:
        cells = [column.fill_null("?").to_pylist() for column in both.drop_columns("label").columns]
        X = OneHotEncoder(sparse_output=False).fit_transform(np.transpose(cells))
    y = np.unique(both["label"].to_pylist(), return_inverse=True)[1]
    return X[: len(source)], y[: len(source)], X[len(source) :], y[len(source) :]


def draw(y_target, count, repeat):
    """A mask of `count` target rows to label, drawn at random until both classes are among them."""
    rng = np.random.default_rng(repeat)
    while True:
        labelled = rng.permutation(len(y_target)) < count
        if len(set(np.asarray(y_target)[labelled])) > 1:
            return labelled
