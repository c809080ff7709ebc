"""Users' text, made safe to show in a terminal or a plot."""

import re

# Controls, the marks that reorder or break a line, and what is no character at all.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """One line, with whatever would act instead of showing spelled as an escape, such as \\x1b."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))
