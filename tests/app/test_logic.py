import gzip

import pytest

from steelyard.app.documents.logic import read_logic
from steelyard.core.errors import InputError

MLN = "// Who\n\nsmokes(person)\n/* and\nwhom */\nknows(person, person)\n1.5 knows(x, y) => smokes(y)\n"
DB = "// Facts\n\nsmokes(Zoë)\n!smokes(Bob)\n?knows(Zoë, Bob)\n"


@pytest.fixture
def read(tmp_path):
    def read(content, format=None):
        (path := tmp_path / "upload").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_logic(path, format)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("text", "kind", "rows"), [(MLN, "mln", 1), (DB, "db", 3)], ids=["mln", "db"])
def test_files_as_people_save_them(read, text, kind, rows, newline, encoding):
    saved = text.replace("\n", newline)
    document = read(saved.encode(encoding))
    assert (document.kind, document.rows, document.content) == (kind, rows, saved.encode())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_long_files_are_told_from_their_start(read, encoding):
    people = [f"Zoë{index}" for index in range(3000)]
    assert read("\n".join(f"smokes({name})" for name in people).encode(encoding)).rows == 3000
    assert read(f"person = {{{', '.join(people)}}}\n{MLN}".encode(encoding)).kind == "mln"


@pytest.mark.parametrize(
    "content",
    [
        "",
        "age,city\n30,Leeds\n",
        "weight(kg)\n70\n",
        "weight(kg),height(cm)\n70,180\n",
        "f(x),g(x)\nf(A),g(B)\nf(C),g(D)\n",
        "Price (EUR)\nsee note (A)\nto be agreed (B)\n",
        "call\nf(A)\nf(B)\nf(C)\n",
        "name;note\nAnn;/* f(x)\n",
        '{"rows": [{"a": "f(X)"}]}',
        '[\n"f(X)",\n"f(Y)"\n]',
        "# f(x)\n+1 1:0.5 3:1 # g(y)\n-1 2:1\n",
        gzip.compress(bytes(range(256)) * 9, mtime=0),
        b"PAR1\x15(\x00\x81\x8d{",
    ],
    ids=lambda content: repr(content[:12]),
)
def test_tables_are_not_logic(read, content):
    assert read(content) is None


@pytest.mark.parametrize(
    ("content", "format", "words"),
    [
        (MLN + "1 smokes(x) & smokes(y)", None, "Line 8"),
        (DB + "smokes(Ann", None, "Line 6"),
        ('#include "a.mln"\nsmokes(person)', None, "Line 1: '#include'"),
        ("age,city\n30,Leeds", "db", "Line 1"),
        (MLN, "db", "Line 3: 'person' is no constant"),
        ("// nothing", "db", "no atom"),
        ("", "mln", "declares no predicate"),
    ],
    ids=range(7),
)
def test_faults_are_named(read, content, format, words):
    with pytest.raises(InputError, match=words):
        read(content, format)
