"""A model's file with any one part changed is refused, or else works."""

import json
import warnings

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import steelyard
from steelyard.app.model_uploads import verdict_on
from steelyard.core import storable
from steelyard.core.compiled.splits import Splits
from steelyard.core.compiled.walks import ARRAY_LOOPS, compiled_loops
from steelyard.core.errors import InputError
from steelyard.core.lineage import cells_digest
from steelyard.core.tables.catalogue import MemoryScan
from steelyard.core.tables.frames import as_table
from tests.tables import customers

SOURCE, TARGET = customers(200), customers(60, 0.5, seed=1)
ODD_VALUES = st.sampled_from([None, True, -1, 0, 3, 10**4, 0.5, float("nan"), "", "x", [], [1], {"dict": {}}])
ARRAY_CHANGES = [
    lambda array: array + np.ones_like(array),
    lambda array: np.full_like(array, np.iinfo(array.dtype).max if array.dtype.kind in "iu" else np.inf),
    lambda array: -1 - array.astype(np.int64),
    lambda array: array.astype(np.float32),
    lambda array: array.ravel(),
    lambda array: array[..., None],
    lambda array: array[1:],
    lambda array: array[:0],
]


@pytest.fixture(scope="module")
def files():
    jobs = [{"label": "churn"}, {"label": "spend"}, {"label": "churn", "method": "pooled", "learner": "gbm"}]
    return [storable.to_bytes(steelyard.train(SOURCE, TARGET, **job)) for job in jobs]


def places(node):
    for key in range(len(node)) if isinstance(node, list) else node if isinstance(node, dict) else ():
        yield node, key
        yield from places(node[key])


def damaged(data, draw):
    tensors = safetensors.numpy.load(data)
    if draw(st.booleans()):
        name = draw(st.sampled_from(sorted(tensors.keys() - {"manifest"})))
        tensors[name] = np.ascontiguousarray(
            draw(st.sampled_from(ARRAY_CHANGES))(np.atleast_1d(tensors[name]))
        )
    else:
        manifest = json.loads(tensors["manifest"].tobytes())
        (node, key), (other, other_key) = (draw(st.sampled_from(list(places(manifest)))) for _ in range(2))
        node[key] = json.loads(json.dumps(draw(ODD_VALUES | st.just(other[other_key]))))
        tensors["manifest"] = np.frombuffer(json.dumps(manifest).encode(), np.uint8)
    return safetensors.numpy.save(tensors)


def test_whole_files_are_accepted(files):
    assert [verdict_on(data).get("label") for data in files] == ["churn", "spend", "churn"]
    assert verdict_on(storable.to_bytes([1]))["refusal"] == ["This file holds no model.", "unreadable_model"]


@settings(max_examples=60)
@given(st.data())
def test_a_damaged_file_is_refused_or_answers(files, choices):
    with warnings.catch_warnings(action="ignore"):
        data = damaged(choices.draw(st.sampled_from(files)), choices.draw)
        try:
            model = storable.from_bytes(data)
        except InputError:
            return
        if "refusal" not in (about := verdict_on(data)):
            rows = [
                {column["name"]: row.get(column["name"]) for column in about["columns"]} for row in TARGET
            ]
            assert len(model.predict(rows).predictions) == len(rows)


def stump(**changes):
    nodes = {"feature": [1, 0, 0], "left": [1, 1, 2], "roots": [0], "depths": [2]} | changes
    arrays = {name: np.array(values, np.int64) for name, values in nodes.items()}
    return Splits(**{"threshold": np.array([0, np.inf, np.inf]), "zero_side": None} | arrays)


@pytest.mark.parametrize(
    "changes",
    [
        {"left": [2, 1, 2]},
        {"left": [1, 1, 3]},
        {"roots": [3]},
        {"feature": [-1, 0, 0]},
        {"depths": [2, 2]},
        {"zero_side": [0, 0, 1]},
        {"zero_side": [2, 0, 0]},
        {"feature": [1, 0]},
        {"depths": [10**9]},
    ],
)
def test_a_tree_that_leads_outside_its_nodes_does_not_load(changes):
    assert storable.from_bytes(storable.to_bytes(stump())).leaves(np.ones((1, 2))).tolist() == [[2]]
    with pytest.raises(InputError, match="outside its nodes"):
        storable.from_bytes(storable.to_bytes(stump(**changes)))


def test_no_row_leads_a_walk_outside_its_arrays():
    with pytest.raises(ValueError, match="column that the rows lack"):
        stump().leaves(np.ones((1, 1)))
    tree, leaves = stump(), np.empty((1, 1), np.uint32)
    indices = [each.astype(np.uint32) for each in (tree.feature, tree.left, tree.roots, tree.depths)]
    for loops in (compiled_loops(), ARRAY_LOOPS):
        loops.find_leaves(
            np.full((1, 2), np.inf), indices[0], tree.threshold, indices[1], None, *indices[2:], leaves
        )
        assert leaves.tolist() == [[2]]


def test_a_sparse_matrix_with_an_index_past_its_width_does_not_load():
    matrix = sparse.csr_array(np.eye(3))
    matrix.indices[0] = 7
    with pytest.raises(InputError, match="damaged"):
        storable.from_bytes(storable.to_bytes(matrix))


def test_a_tables_digest_follows_its_cells_alone(monkeypatch):
    rows = [
        row | {"plan": None, "place": [1.0, 2.0]} if at % 7 == 0 else row for at, row in enumerate(TARGET)
    ]
    table = as_table(rows)
    whole = cells_digest(MemoryScan.of(table))
    monkeypatch.setattr("steelyard.core.lineage.HASHED_CELLS", 40)
    assert cells_digest(MemoryScan.of(table)) == whole
    for change in ({"plan": "plux"}, {"age": 1.5}, {"age": None}, {"place": [1.0, 3.0]}):
        assert cells_digest(MemoryScan.of(as_table([*rows[:-1], rows[-1] | change]))) != whole
