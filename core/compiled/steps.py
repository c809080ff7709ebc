"""The steps that a `Program` is written in, and that its loop runs."""

from enum import IntEnum, auto


class Step(IntEnum):
    """Each writes a run of slots, and may have `places` (indices) and `numbers`."""

    SUMS = auto()  # of slots times factors, as a CSR matrix
    PRODUCT = auto()  # likewise, as a dense matrix
    SQUARES = auto()  # one sum of squared slots times factors
    TREES = auto()  # sums of leaves
    LOOKUP = auto()  # sums of slots times the factors in the row of a table that a first slot names

    # The rest change their slots in place.
    ABS = auto()
    CLIP = auto()  # the numbers are the least values, and then the greatest
    EXP = auto()
    LOG = auto()
    SIGMOID = auto()
    LOG_ODDS = auto()
    MATERN = auto()  # of squared distances
    SOFTMAX = auto()
    NORMALISE = auto()  # to a sum of 1
    TIMES = auto()  # the first slot multiplies the others
    UNSQUEEZE = auto()  # `tails.restored` of the first half gives both halves
