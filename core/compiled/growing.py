"""Grows one tree from histograms (Chen and Guestrin 2016). Importing this module imports numba.

A gradient and its hessian travel as the two parts of one complex number, which sums both at once.
Indices are unsigned, which spares each access the test for a negative one.
numba's cache notices changes to this file alone. After changing `instructions`, touch it.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy import uint64

from steelyard.core.arrays import Floats, Ints
from steelyard.core.compiled.instructions import add_pair, prefetch
from steelyard.core.compiled.jit import compiled

LEAST_GAIN = 1e-6
TIE = 1 + 1e-10
"""Of splits that only rounding tells apart, the first wins."""
_compiled = partial(compiled, error_model="numpy")


@_compiled
def grow(
    binned: Any, pairs: Any, depth: int, least: float, ridge: float, choices: int, seed: int
) -> tuple[Any, ...]:
    """Each node's first bin to the right, left child and sum of pairs; each row's leaf; the depth.

    `pairs` is outputs by rows. A node picks among `choices` random columns, and leaves each child a hessian
    of at least `least`. Rows without a hessian have no say, but are told their leaf. With several outputs,
    only the hessians in the sums mean anything.
    """
    outputs, count = pairs.shape
    size = 2 * min(count, 1 << min(depth, 30)) + 1
    cut, left, sums = np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size, np.complex128)
    rows, spare, leaves = np.empty(count, np.uint32), np.empty(count, np.uint32), np.empty(count, np.int64)
    active = idle = 0
    for row in range(count):
        rows[active] = spare[idle] = row
        has_say = pairs[0, row].imag > 0
        active, idle = active + has_say, idle + 1 - has_say
    for place in range(idle):
        rows[active + place] = spare[place]
    # Smaller children go first, so few nodes wait. Each has the histogram at its own place in the stack.
    histograms = np.empty((min(depth, 32) + 1, outputs, binned.offsets[-1]), np.complex128)
    totals, gains = np.empty((len(histograms), outputs), np.complex128), np.empty(binned.offsets[-1])
    columns = np.arange(len(binned.omitted))
    _count(binned, pairs, rows[:active], histograms[0], totals[0])
    sums[0], nodes, deepest, random = totals[0, 0], 1, 0, seed
    waiting = [(0, 0, 0, active, active, count)]
    while waiting:
        node, level, start, stop, idle_start, idle_stop = waiting.pop()
        top, column = len(waiting), -1
        if level < depth and sums[node].imag >= 2 * least and stop - start > 1 and nodes + 2 <= size:
            for place in range(choices if choices < len(columns) else 0):
                random = random * 48271 % 2147483647
                other = place + (random * (len(columns) - place) >> 31)
                columns[place], columns[other] = columns[other], columns[place]
            column, cut[node], sums[nodes] = _best(
                binned, histograms[top], totals[top], columns[:choices], least, ridge, gains
            )
        if column < 0:
            left[node], deepest = node, max(deepest, level)
            for row in rows[start:stop]:
                leaves[row] = node
            for row in rows[idle_start:idle_stop]:
                leaves[row] = node
            continue
        left[node], sums[nodes + 1] = nodes, sums[node] - sums[nodes]
        middle = start + _divide(binned, column, cut[node], rows[start:stop], spare)
        idle_middle = idle_start + _divide(binned, column, cut[node], rows[idle_start:idle_stop], spare)
        smaller = nodes, level + 1, start, middle, idle_start, idle_middle
        larger = nodes + 1, level + 1, middle, stop, idle_middle, idle_stop
        if middle - start > stop - middle:
            smaller, larger = larger, smaller
        if level + 1 < depth and max(sums[nodes].imag, sums[nodes + 1].imag) >= 2 * least:
            _count(binned, pairs, rows[smaller[2] : smaller[3]], histograms[top + 1], totals[top + 1])
            for output in range(outputs):
                totals[top, output] -= totals[top + 1, output]
                whole, part = histograms[top, output], histograms[top + 1, output]
                for place in range(len(whole)):
                    whole[place] -= part[place]
        waiting.append(larger)
        waiting.append(smaller)
        nodes += 2
    return cut[:nodes], left[:nodes], sums[:nodes], leaves, deepest


@_compiled
def _count(binned: Any, pairs: Any, rows: Ints, histograms: Any, totals: Any) -> None:
    """Sum the rows' pairs in each bin, and in all."""
    entries, starts = binned.entries, binned.starts
    for output in range(len(pairs)):
        histogram, own, total = histograms[output], pairs[output], 0j
        for place in range(len(histogram)):
            histogram[place] = 0
        for place, row in enumerate(rows):
            # A deep node's rows lie far apart, and waiting for each would take most of the time.
            later, soon = rows[min(place + 32, len(rows) - 1)], rows[min(place + 16, len(rows) - 1)]
            prefetch(starts, later)
            prefetch(own, later)
            for entry in range(starts[soon], starts[soon + uint64(1)] + uint64(31), 32):
                prefetch(entries, entry)
            pair = np.complex128(own[row])
            total += pair
            for entry in range(starts[row], starts[row + uint64(1)]):
                add_pair(histogram, entries[entry], pair)
        totals[output] = total


@_compiled
def _best(
    binned: Any, histograms: Any, totals: Any, columns: Ints, least: float, ridge: float, gains: Floats
) -> tuple[int, int, complex]:
    """The best split's column, first bin to the right, and sums to the left; column -1 if none gains."""
    most, chosen, cut, sums = LEAST_GAIN, -1, 0, 0j
    for total in totals:
        most += total.real**2 / (total.imag + ridge)
    for column in columns:
        first, end = uint64(binned.offsets[column]), uint64(binned.offsets[column + 1])
        for output in range(len(totals)):
            histogram, total, left = histograms[output], totals[output], 0j
            if binned.omitted[column] >= 0:
                rest = total
                for place in range(first, end):
                    rest -= histogram[place]
                histogram[binned.omitted[column]] += rest
            for place in range(first, end):
                left += histogram[place]
                right = total - left
                if right.imag < least:
                    break
                low, high = left.imag + ridge, right.imag + ridge
                gain = (left.real**2 * high + right.real**2 * low) / (low * high)
                # No output lowers the gain, so a sum that is not yet whole never beats the whole.
                gain += gains[place] if output else 0.0
                gains[place] = gain
                if gain > most and left.imag >= least:
                    most, chosen, cut, sums = gain * TIE, column, int(np.int64(place)) + 1, left
    return chosen, cut, sums


@_compiled
def _divide(binned: Any, column: int, cut: int, rows: Ints, spare: Ints) -> int:
    """Put the rows that go left first, keeping their order, and count them."""
    lefts = rights = uint64(0)
    first, end = binned.offsets[column], binned.offsets[column + 1]
    if len(binned.codes):
        codes = binned.codes[column]
        for row in rows:
            rows[lefts] = spare[rights] = row
            goes_right = uint64(codes[row] >= cut - first)
            lefts, rights = lefts + uint64(1) - goes_right, rights + goes_right
    else:
        entries, starts, omitted = binned.entries, binned.starts, binned.omitted[column]
        # Only a bin on the other side from the omitted one changes a row's way.
        low, high = (cut, end) if omitted < cut else (first, cut)
        for row in rows:
            rows[lefts] = spare[rights] = row
            found: Any = False
            for entry in range(starts[row], starts[row + uint64(1)]):
                found |= np.uint32(entries[entry] - low) < np.uint32(high - low)
            goes_right = uint64(found == (omitted < cut))
            lefts, rights = lefts + uint64(1) - goes_right, rights + goes_right
    for place in range(rights):
        rows[lefts + place] = spare[place]
    return int(np.int64(lefts))


@_compiled
def find_bins(values: Floats, columns: Ints, lows: Floats, offsets: Ints) -> Ints:
    """Each value's bin: the last of its column's that starts at or below it."""
    bins = np.empty(len(values), np.uint32)
    for place, value in enumerate(values):
        first, end = uint64(offsets[columns[place]]), uint64(offsets[columns[place] + 1])
        # Comparing with all, several at a time, is quicker than the guessed branches of a search.
        passed = 0
        for other in range(first, end):
            passed += lows[other] <= value
        bins[place] = np.int64(first) + passed
    return bins
