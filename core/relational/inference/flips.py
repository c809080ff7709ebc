"""The samplers' inner loops. Each flip depends on the one before, so arrays cannot express them.

`net` and `chain` are the tuples that `sampling.Chain` builds. Each loop returns the work that it did.
"""

from typing import Any

import numpy as np

from steelyard.core.compiled.jit import compiled

_LONG_CASCADES = 3
_SHORT_CASCADE = 8


@compiled
def flip(net: Any, chain: Any, atom: int) -> int:
    """Flip an atom, keeping each clause's number of true literals and each atom's log-odds up to date."""
    clause_starts, atoms, signs, atom_starts, clauses, atom_signs, weights = net
    state, n_true, odds = chain
    state[atom] = -state[atom]
    work = 1
    for use in range(atom_starts[atom], atom_starts[atom + 1]):
        clause, change = clauses[use], atom_signs[use] * state[atom]
        others = n_true[clause] - (change < 0)
        n_true[clause] += change
        work += 1
        if others <= 1:
            for place in range(clause_starts[clause], clause_starts[clause + 1]):
                other = atoms[place]
                if other != atom and others == (signs[place] == state[other]):
                    odds[other] -= change * signs[place] * weights[clause]
                work += 1
    return work


@compiled
def flip_all(net: Any, chain: Any, atoms: Any) -> int:
    work = 0
    for atom in atoms:
        work += flip(net, chain, atom)
    return work


@compiled
def gibbs_sweep(net: Any, chain: Any, draws: Any, conditionals: Any) -> int:
    state, _, odds = chain
    work = len(state)
    for atom in range(len(state)):
        conditionals[atom] = 1 / (1 + np.exp(-odds[atom]))
        if (draws[atom] < conditionals[atom]) != (state[atom] > 0):
            work += flip(net, chain, atom)
    return work


@compiled
def walk(net: Any, chain: Any, broken: Any, draws: Any) -> int:
    """WalkSAT: mend each clause by flipping the best of its atoms or, half the time, a random one."""
    starts, atoms = net[0], net[1]
    state, n_true, odds = chain
    work = 0
    for index in range(len(broken)):
        clause = broken[index]
        if n_true[clause] == 0:
            first, end = starts[clause], starts[clause + 1]
            chosen = atoms[first + int(2 * draws[index] * (end - first)) % (end - first)]
            if draws[index] < 0.5:
                for place in range(first, end):
                    if odds[atoms[place]] * state[atoms[place]] < odds[chosen] * state[chosen]:
                        chosen = atoms[place]
            work += flip(net, chain, np.int64(chosen))
    return work


@compiled
def cascade(net: Any, chain: Any, selection: Any, first: int, trail: Any) -> tuple[int, bool, int]:
    """Flip an atom and then, in each selected clause that breaks, the free atom of lowest rank.

    Returns how many atoms were flipped (they are in `trail`), whether all clauses hold, and the work.
    """
    clause_starts, atoms, _, atom_starts, clauses, _, _ = net
    selected, fixed, ranks = selection
    work = flip(net, chain, first)
    trail[0], fixed[first] = first, True
    length, done, mended = 1, 0, True
    while mended and done < length:
        for use in range(atom_starts[trail[done]], atom_starts[trail[done] + 1]):
            clause = clauses[use]
            if selected[clause] and chain[1][clause] == 0:
                chosen = -1
                for place in range(clause_starts[clause], clause_starts[clause + 1]):
                    if not fixed[atoms[place]] and (chosen < 0 or ranks[atoms[place]] < ranks[chosen]):
                        chosen = atoms[place]
                if chosen < 0 or length == len(trail):
                    mended = False
                    break
                work += flip(net, chain, chosen)
                trail[length], fixed[chosen] = chosen, True
                length += 1
        done += 1
    for index in range(length):
        fixed[trail[index]] = False
    return length, mended, work


@compiled
def slice_moves(net: Any, chain: Any, selection: Any, bias: Any, firsts: Any, bars: Any, trails: Any) -> int:
    """Metropolis moves among the worlds that satisfy the selected clauses.

    A cascade counts only if the same cascade leads back, which makes the proposal symmetric.
    """
    state, before = chain[0], trails[2]
    work = 0
    for move in range(len(firsts)):
        if selection[1][firsts[move]]:
            continue
        # Only the first few may reach any number of atoms, which keeps a step's work linear.
        room = len(state) if move < _LONG_CASCADES else _SHORT_CASCADE
        forward, back = trails[0][:room], trails[1][:room]
        length, accept, spent = cascade(net, chain, selection, firsts[move], forward)
        gain = 0.0
        for index in range(length):
            gain += bias[forward[index]] * state[forward[index]]
            before[index] = -state[forward[index]]
        accept = accept and gain > bars[move]
        if accept and length > 1:
            back_length, accept, spent_back = cascade(net, chain, selection, firsts[move], back)
            for index in range(length):
                accept = accept and back_length == length and state[forward[index]] == before[index]
            spent += spent_back + flip_all(net, chain, back[:back_length])
        if not accept:
            spent += flip_all(net, chain, forward[:length])
        work += spent
    return work
