"""The loop that runs a `Program`. Importing this module imports numba, so do it only on use.

numba's cache notices changes to this file alone. After changing a function that it imports, touch it.
"""

import math
from functools import partial

import numpy as np
from numba.extending import register_jitable

from steelyard.core.arrays import Floats, Ints
from steelyard.core.compiled.jit import compiled
from steelyard.core.compiled.loops import add_leaves, find_leaves
from steelyard.core.compiled.steps import Step
from steelyard.core.scaling import restored, unsqueezed

BLOCK_ROWS, MANY_ROWS = 128, 16
MOSTLY_ZEROS = 8
"""Where at most one in so many values is not 0, skipping the others beats BLAS."""
SERIES = tuple((-1 / 256) ** power / math.factorial(power) for power in range(9, -1, -1))
"""Of exp(-x / 256), the highest power first."""
FARTHEST = 50.0
"""At this distance a kernel is below 1e-19."""

_compiled = partial(compiled, fastmath={"reassoc", "contract"}, error_model="numpy")
register_jitable(unsqueezed)
register_jitable(restored)


@_compiled
def run(
    count: int,
    width: int,
    cells: Floats,
    columns: Ints,
    starts: Ints,
    steps: Ints,
    places: Ints,
    numbers: Floats,
) -> Floats:
    """The rows are CSR, or dense without `starts`."""
    first, last = steps[-1, 1], steps[-1, 2]
    output, room = np.empty((count, last - first)), np.empty(last * min(count, BLOCK_ROWS))
    for start in range(0, count, BLOCK_ROWS):
        rows = min(count - start, BLOCK_ROWS)
        slots = room[: last * rows].reshape(last, rows)
        if len(starts):
            room[: width * rows] = 0
            for row in range(rows):
                for k in range(starts[start + row], starts[start + row + 1]):
                    slots[columns[k], row] += cells[k]
        else:
            block = cells[start * width : (start + rows) * width].reshape(rows, width)
            for column in range(width):
                for row in range(rows):
                    slots[column, row] = block[row, column]
        slots[width] = 1
        for step in steps:
            own_places, own_numbers = places[step[3] : step[4]], numbers[step[5] : step[6]]
            _take(step[0], slots, slots[step[1] : step[2]], own_places, own_numbers)
        for row in range(rows):
            for column in range(last - first):
                output[start + row, column] = slots[first + column, row]
    return output


@_compiled
def _take(step: int, slots: Floats, out: Floats, places: Ints, numbers: Floats) -> None:
    """`slots` is slots by rows, and `out` is the part of it that the step writes."""
    count, rows = out.shape
    if step == Step.SUMS:
        read = places[count + 1 :]
        for value in range(count):
            for row in range(rows):
                out[value, row] = 0
            for k in range(places[value], places[value + 1]):
                slot, factor = read[k], numbers[k]
                for row in range(rows):
                    out[value, row] += factor * slots[slot, row]
    elif step == Step.PRODUCT:
        _multiply(slots, out, places, numbers.reshape(len(places), count))
    elif step == Step.SQUARES:
        out[:] = 0
        for k, slot in enumerate(places):
            factor = numbers[k]
            for row in range(rows):
                out[0, row] += factor * slots[slot, row] ** 2
    elif step == Step.TREES:
        trees, nodes = np.intp(places[0]), np.intp(places[1])
        each, rest = places[2 : 2 + 3 * trees].reshape(3, trees), places[2 + 3 * trees :]
        leaves = np.empty((trees, rows), np.uint32)
        if rows < MANY_ROWS:
            find_leaves(slots.T, rest[:nodes], numbers[:nodes], rest[nodes:], None, each[0], each[1], leaves)
        else:
            _walk(slots, rest[:nodes], numbers[:nodes], rest[nodes:], each[0], each[1], leaves)
        out[:] = 0
        add_leaves(leaves, numbers[nodes:].reshape(nodes, -1), each[2], out.T)
    elif step == Step.LOOKUP:
        _look_up(slots, out, places, numbers)
    elif step == Step.LOG:
        np.log(out, out)
    elif step in (Step.SOFTMAX, Step.NORMALISE):
        _normalise(out, step == Step.SOFTMAX)
    else:
        _in_place(step, out, numbers)


@_compiled
def _multiply(slots: Floats, out: Floats, places: Ints, factors: Floats) -> None:
    count, rows = out.shape
    filled = 0
    for slot in places:
        for row in range(rows):
            filled += slots[slot, row] != 0
    # For one row, BLAS would first copy the whole matrix.
    if rows > 1 and MOSTLY_ZEROS * filled > len(places) * rows:
        gathered = np.empty((len(places), rows))
        for k, slot in enumerate(places):
            for row in range(rows):
                gathered[k, row] = slots[slot, row]
        np.dot(factors.T, gathered, out)
        return
    sums = np.zeros((rows, count))
    for k, slot in enumerate(places):
        for row in range(rows):
            cell = slots[slot, row]
            if cell != 0:
                for value in range(count):
                    sums[row, value] += cell * factors[k, value]
    for value in range(count):
        for row in range(rows):
            out[value, row] = sums[row, value]


@_compiled
def _walk(
    slots: Floats, feature: Ints, threshold: Floats, left: Ints, roots: Ints, depths: Ints, leaves: Ints
) -> None:
    """As `find_leaves`, but a tree's first seven splits are all made for every row.

    They then read their slots in order, so that the processor does many rows at once.
    """
    rows, flat, top = np.uint32(slots.shape[1]), slots.reshape(-1), np.empty(15, np.uint32)
    for tree in range(len(roots)):
        top[0], nodes = roots[tree], leaves[tree]
        for k in range(7):
            top[2 * k + 1] = left[top[k]]
            top[2 * k + 2] = left[top[k]] + (threshold[top[k]] < np.inf)
        x0, x1, x2 = slots[feature[top[0]]], slots[feature[top[1]]], slots[feature[top[2]]]
        x3, x4 = slots[feature[top[3]]], slots[feature[top[4]]]
        x5, x6 = slots[feature[top[5]]], slots[feature[top[6]]]
        t0, t1, t2 = threshold[top[0]], threshold[top[1]], threshold[top[2]]
        t3, t4, t5, t6 = threshold[top[3]], threshold[top[4]], threshold[top[5]], threshold[top[6]]
        n7, n8, n9, n10, n11, n12, n13, n14 = top[7:]
        for row in range(len(nodes)):
            a, b = n8 if x3[row] >= t3 else n7, n10 if x4[row] >= t4 else n9
            c, d = n12 if x5[row] >= t5 else n11, n14 if x6[row] >= t6 else n13
            low, high = b if x1[row] >= t1 else a, d if x2[row] >= t2 else c
            nodes[row] = high if x0[row] >= t0 else low
        for _ in range(3, np.intp(depths[tree])):
            for row in range(len(nodes)):
                node = nodes[row]
                value = flat[np.uint64(feature[node]) * rows + np.uint64(row)]
                nodes[row] = left[node] + np.uint32(value - threshold[node] >= 0)


@_compiled
def _look_up(slots: Floats, out: Floats, places: Ints, numbers: Floats) -> None:
    (count, rows), read = out.shape, places[1:]
    table = numbers.reshape(-1, count, len(read))
    for row in range(rows):
        code = min(max(int(slots[places[0], row]), 0), len(table) - 1)
        for value in range(count):
            total = 0.0
            for k, slot in enumerate(read):
                total += table[code, value, k] * slots[slot, row]
            out[value, row] = total


@_compiled
def _in_place(step: int, values: Floats, numbers: Floats) -> None:
    (count, rows), flat = values.shape, values.reshape(-1)
    if step == Step.MATERN:
        for k in range(len(flat)):
            distance = min(math.sqrt(abs(flat[k])), FARTHEST)
            flat[k] = (1 + distance) * _decay(distance)
    elif step == Step.ABS:
        for k in range(len(flat)):
            flat[k] = abs(flat[k])
    elif step == Step.EXP:
        for k in range(len(flat)):
            flat[k] = math.exp(flat[k])
    elif step == Step.SIGMOID:
        for k in range(len(flat)):
            flat[k] = 1 / (1 + math.exp(-flat[k]))
    elif step == Step.LOG_ODDS:
        for k in range(len(flat)):
            flat[k] = math.log(flat[k] / (1 - flat[k]))
    elif step == Step.CLIP:
        for k in range(count):
            for row in range(rows):
                values[k, row] = min(max(values[k, row], numbers[k]), numbers[count + k])
    elif step == Step.TIMES:
        for k in range(1, count):
            for row in range(rows):
                values[k, row] *= values[0, row]
    elif step == Step.UNSQUEEZE:
        for k in range(count // 2):
            for row in range(rows):
                both = restored(values[k, row], numbers[k], numbers[count + k])
                values[k, row], values[count // 2 + k, row] = both


@_compiled
def _normalise(values: Floats, are_logs: bool) -> None:
    count, rows = values.shape
    for row in range(rows):
        highest, total = -np.inf, 0.0
        for k in range(count):
            highest = max(highest, values[k, row])
        for k in range(count):
            values[k, row] = math.exp(values[k, row] - highest) if are_logs else values[k, row]
            total += values[k, row]
        for k in range(count):
            values[k, row] /= total


@_compiled
def _decay(distance: float) -> float:
    """exp(-distance), to 13 digits. Unlike the C library's, it is worked out for several values at once."""
    value = 0.0
    for factor in SERIES:
        value = value * distance + factor
    for _ in range(8):
        value *= value
    return value
