"""A small Markov logic source and target for tests of the service's surface."""

SOURCE = """
manages(employee, employee)
boss(employee)

2.0 manages(a, b) => boss(a)
"""

DECLARATIONS = """
advises(person, person)
teaches(person)
"""


def world(teachers=6):
    """Everyone who advises teaches, and no student does."""
    facts = [f"teaches(T{t})" for t in range(teachers)]
    facts += [f"advises(T{t}, S{t}{s})" for t in range(teachers) for s in "ab"]
    return "\n".join(facts)
