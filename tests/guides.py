"""Running the manual's examples.

A `python` or `sh` block is run, and must print the `text` block that comes next, or nothing if none does.
There `...` stands for any text. Blocks marked `py` or `bash` are sketches that need the reader's own data.
"""

import contextlib
import doctest
import io
import re
import subprocess
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page):
    """Each fenced block's language and content."""
    return re.findall(r"^```(\w*)\n(.*?)^```", page, re.DOTALL | re.MULTILINE)


def assert_shown(shown, printed):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(shown, printed, flags), f"Shown:\n{shown}Printed:\n{printed}"


def run_guide(name, url="http://127.0.0.1:8000"):
    """Runs a page in the current folder, against the service at `url`."""
    found = blocks((DOCS / "guides" / name).read_text().replace("http://127.0.0.1:8000", url))
    assert any(language == "text" for language, _ in found)
    names = {}
    for (language, code), (following, shown) in zip(found, [*found[1:], ("", "")], strict=True):
        if language == "python":
            with contextlib.redirect_stdout(io.StringIO()) as output:
                exec(code, names)
            printed = output.getvalue()
        elif language == "sh":
            printed = subprocess.check_output(["bash", "-ec", code], text=True)
        else:
            continue
        assert_shown(shown if following == "text" else "", printed)
