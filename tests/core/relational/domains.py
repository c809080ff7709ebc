"""Made-up domains with planted rules."""

import numpy as np

FAMILY = "Parent(person, person)\nGrandparent(person, person)\nTall(person)\n"

ACADEMY = """
professor(person)
student(person)
author(paper, person)
advises(person, person)
1.0 author(t, p) ^ author(t, s) ^ professor(p) ^ student(s) => advises(p, s)
1.0 advises(p, s) => professor(p)
1.0 professor(p) => !student(p)
"""

STUDIO = "director(person)\nactor(person)\ncredit(film, person)\ndirects(person, person)\n"


def family(people, seed=0):
    rng = np.random.default_rng(seed)
    parent = {child: rng.integers(child // 3, child) for child in range(1, people)}
    lines = [f"Parent(P{elder}, P{child})" for child, elder in parent.items()]
    lines += [f"Grandparent(P{parent[elder]}, P{child})" for child, elder in parent.items() if elder]
    return "\n".join(lines + [f"Tall(P{person})" for person in range(people) if rng.random() < 0.5])


def studio(films, seed=0):
    """Each film has one director, who directs its three to seven actors."""
    rng = np.random.default_rng(seed)
    lines = []
    for film in range(films):
        lines += [f"director(D{film})", f"credit(F{film}, D{film})"]
        for actor in (f"A{film}_{index}" for index in range(rng.integers(3, 8))):
            lines += [f"actor({actor})", f"credit(F{film}, {actor})", f"directs(D{film}, {actor})"]
    return "\n".join(lines)


def without(database, predicate):
    return "\n".join(line for line in database.splitlines() if not line.startswith(f"{predicate}("))
