import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from steelyard.core import storable as storable_module
from steelyard.core.errors import InputError
from steelyard.core.storable import FORMAT_VERSION, from_bytes, storable, to_bytes


@storable("test_box")
@dataclass(frozen=True)
class Box:
    content: object


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary(),
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.dictionaries(st.sampled_from(["array", "class", "dict", "x"]), inner)
        | st.builds(Box, inner)
    ),
)


def file_with(manifest):
    return safetensors.numpy.save({"manifest": np.frombuffer(json.dumps(manifest).encode(), np.uint8)})


@given(values)
def test_any_value_comes_back(value):
    assert from_bytes(to_bytes(value)) == value


def test_arrays_come_back_whatever_their_layout():
    matrix = np.arange(12.0).reshape(3, 4)
    views = [matrix.T, matrix[:, ::2], matrix[:0], matrix > 4]
    *arrays, csr = from_bytes(to_bytes([*views, sparse.csr_array(matrix)]))
    for array, view in zip(arrays, views, strict=True):
        np.testing.assert_array_equal(array, view, strict=True)
    np.testing.assert_array_equal(csr.toarray(), matrix)


def test_a_shared_array_is_stored_once():
    array = np.zeros(10_000)
    assert len(to_bytes([Box(array)] * 10)) < 1.1 * array.nbytes


def test_unmarked_classes_are_neither_written_nor_built():
    with pytest.raises(TypeError, match="set"):
        to_bytes({1})
    with pytest.raises(InputError, match="Popen"):
        from_bytes(file_with({"format_version": 1, "root": {"class": "subprocess.Popen", "fields": {}}}))


def test_other_files_and_later_versions_are_refused():
    with pytest.raises(InputError, match="not a Steelyard model"):
        from_bytes(b"age,city\n1,2\n")
    with pytest.raises(InputError, match="Upgrade"):
        from_bytes(file_with({"format_version": FORMAT_VERSION + 1, "root": None}))


def test_a_fresh_process_finds_every_storable_class():
    sources = "".join(path.read_text() for path in Path(storable_module.__file__).parent.rglob("*.py"))
    names = re.findall(r'storable\("(\w+)"\)', sources)
    code = f"from steelyard.core.storable import _is_known; print([n for n in {names} if not _is_known(n)])"
    assert len(names) > 40 and subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
