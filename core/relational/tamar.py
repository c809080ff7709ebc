"""TAMAR (Mihalkova, Huynh and Mooney 2007): mapping and revising Markov logic networks for transfer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field
from sklearn.utils.validation import check_is_fitted

from steelyard.core import progress
from steelyard.core.errors import InputError, LimitError, Notice
from steelyard.core.method import Method
from steelyard.core.relational.inference.counting import MAX_LINKED_LITERALS, Bindings
from steelyard.core.relational.inference.marginals import Sampler
from steelyard.core.relational.inference.world import World
from steelyard.core.relational.language.alchemy import check_declared, read_db, read_mln, write_mln
from steelyard.core.relational.language.logic import Database, Network, Schema, Term, clause_text
from steelyard.core.relational.learning.likelihood import Likelihood
from steelyard.core.relational.learning.mapping import Mapper
from steelyard.core.relational.learning.search import BeamSearch
from steelyard.core.relational.learning.training import Training
from steelyard.core.relational.model import RelationalModel

MAX_CLAUSES = 1000
FINAL_SAMPLE_SIZE = 50_000


class TAMAR(Method, name="tamar"):
    """Moves a Markov logic network to another domain: maps its clauses, revises them, and adds new ones.

    With no source it only adds clauses, which is the baseline.
    """

    kind = "tamar"

    mapping: Annotated[
        dict[str, str | None] | None,
        Field(
            description="Source predicate to target predicate, or to null to delete it. Others are searched."
        ),
    ] = None
    constants: Annotated[
        dict[str, str] | None,
        Field(description="Source constant to target constant. Others keep their names."),
    ] = None
    penalty: Annotated[float, Field(ge=0, description="What each literal costs in the score.")] = 0.01
    beam: Annotated[int, Field(ge=1, le=50, description="Clauses kept at each step of a search.")] = 5
    max_literals: Annotated[
        int, Field(ge=2, le=MAX_LINKED_LITERALS, description="Most literals in a new or lengthened clause.")
    ] = 6
    max_variables: Annotated[
        int, Field(ge=1, le=10, description="Most variables in a new or lengthened clause.")
    ] = 6
    max_path_edges: Annotated[int, Field(ge=1, le=4, description="Most atoms in a relational path.")] = 3
    max_new_clauses: Annotated[
        int, Field(ge=0, le=500, description="Most clauses added to the source's.")
    ] = 50
    mark_threshold: Annotated[
        float, Field(ge=0, le=1, description="The share in a bad bin that marks a clause. 1 revises nothing.")
    ] = 0.1
    min_weight: Annotated[float, Field(ge=0, description="Clauses with smaller weights are pruned.")] = 0.01
    prior_deviation: Annotated[
        float, Field(ge=0.01, le=1e4, description="Standard deviation of the Gaussian prior on weights.")
    ] = 100.0
    atoms_per_true_atom: Annotated[
        int | None,
        Field(
            ge=1, description="Caps a sparse predicate's divisor in the likelihood. Null gives plain WPLL."
        ),
    ] = 10
    min_atoms: Annotated[
        int,
        Field(ge=0, description="Least divisor of a predicate in the search, so that chance buys no clause."),
    ] = 300
    sample_size: Annotated[
        int,
        Field(ge=100, le=1_000_000, description="False atoms of each predicate on which the search scores."),
    ] = 4000
    max_groundings: Annotated[
        int,
        Field(ge=1, le=4_000_000, description="Most ground clauses by which a clause may link hidden atoms."),
    ] = 300_000
    damping: Annotated[
        bool, Field(description="Weaken clauses that run away when a whole predicate is hidden.")
    ] = True
    sampler: Annotated[
        Sampler, Field(description="For the model's queries. auto is exact wherever it can afford to be.")
    ] = "auto"

    def fit(
        self,
        target: str | Database | Sequence[str | Database],
        declarations: str | Network | None = None,
        source: str | Network | None = None,
    ) -> Self:
        """Learn from the target's databases. Each argument is Alchemy text, or what was read from it."""
        self.check_params()
        given = [target] if isinstance(target, str | dict) else target
        databases = [read_db(item) if isinstance(item, str) else item for item in given]
        declarations, source = (
            read_mln(item) if isinstance(item, str) else item for item in (declarations, source)
        )
        named = {f"target database {index}": database for index, database in enumerate(databases, 1)}
        declared = self.check_inputs(named, declarations, source)
        world = World(declared.schema, databases)

        likelihood = self._likelihood(world, declared, self.sample_size, self.min_atoms)
        limits = self.max_literals, self.max_variables, self.max_groundings
        training = Training(BeamSearch(likelihood, self.penalty, self.beam, *limits), declared.rules)
        if source is not None:
            renames: dict[Term, Term] = dict((self.constants or {}).items())
            mapper = Mapper(source.schema, declared.schema, training.observed, self.mapping or {}, renames)
            with progress.span(0, 0.25):
                training.map(source.rules, mapper)
        progress.report(0.25, "Diagnosing the clauses")
        schema = declared.schema.with_constants_of(training.live)
        apart = [World(schema, [database]) for database in databases]
        training.diagnose(apart, self.mark_threshold, self.sample_size, self.seed)
        with progress.span(0.3, 0.9):
            training.improve(self.max_path_edges, self.max_new_clauses, self.min_weight, self.seed)
        progress.report(0.9, "Learning the final weights")
        likelihood = self._likelihood(world, declared, max(self.sample_size, FINAL_SAMPLE_SIZE), min_atoms=0)
        training.finish(likelihood)
        if self.damping:
            training.damp(apart, self.seed)
        rules = training.rules()

        self.model_ = RelationalModel(
            write_mln(Network(declared.schema, rules)), self.sampler, self.seed, world.rates()
        )
        self.clauses_ = [history.as_json() for history in training.histories]
        self.notices_ = _notices(training, declared, source)
        self.details_ = {
            "wpll": -sum(training.fit.losses().values()),
            "wpll_is_exact": likelihood.is_exact,
            "scores": training.scores,
            "candidates_too_large": len(training.search.too_large),
        }
        return self

    def predict(self, evidence: str, query: Sequence[str]) -> dict[str, Any]:
        check_is_fitted(self)
        return self.model_.predict(evidence, query)

    def check_inputs(
        self, databases: dict[str, Database], declarations: Network | None, source: Network | None
    ) -> Network:
        """Refuse what is wrong with the named inputs, and return the target's declarations."""
        if not any(
            fact.truth for db in databases.values() for facts in db.values() for fact in facts.values()
        ):
            raise InputError("The target has no true atom to learn from.", code="empty_target")
        declared = declarations or borrowed_declarations(list(databases.values()), source)
        for name, database in databases.items():
            check_declared(database, declared.schema, name)
        for name, network in ("source", source), ("declarations", declarations):
            if network is not None and len(network.rules) > MAX_CLAUSES:
                raise LimitError(
                    f"{name} has {len(network.rules):,} clauses, and the limit is {MAX_CLAUSES:,}."
                )
        if source is not None and not source.rules:
            message = "The source has no formula to transfer. Leave it out to learn from scratch."
            raise InputError(
                " ".join([message, *(notice.message for notice in source.notices)]), code="empty_source"
            )
        if self.mapping or self.constants:
            if source is None:
                raise InputError("mapping and constants need a source.", code="invalid_params")
            check_mapping(self.mapping or {}, self.constants or {}, source.schema, declared.schema)
        check_constraints(list(databases.values()), declared)
        return declared

    def _likelihood(self, world: World, declared: Network, sample_size: int, min_atoms: int) -> Likelihood:
        return Likelihood(
            world,
            sample_size=sample_size,
            seed=self.seed,
            prior_deviation=self.prior_deviation,
            atoms_per_true_atom=self.atoms_per_true_atom,
            min_atoms=min_atoms,
            hard=[rule.clause for rule in declared.rules if rule.hard],
        )


def _notices(training: Training, declared: Network, source: Network | None) -> list[Notice]:
    notices = [*(source.notices if source else []), *declared.notices, *training.notices]
    skipped: dict[tuple[str, str | None], list[int]] = {}
    for history in training.histories:
        if history.status == "skipped" and history.written:
            skipped.setdefault((history.origin, history.reason), []).append(history.written.line)
    for (origin, reason), lines in skipped.items():
        where = ", ".join(map(str, dict.fromkeys(lines)))
        notices.append(Notice("clause_skipped", f"Skipped in the {origin}, line(s) {where}: {reason}"))
    if source and not any(item.origin == "source" for item in training.live.values()):
        notices.append(
            Notice("nothing_transferred", "No source clause was kept, so the source added nothing.")
        )
    if empty := [name for name in declared.schema.predicates if name not in training.observed]:
        message = f"The target has no true atom of {', '.join(empty)}, so the model cannot predict them."
        notices.append(Notice("predicate_without_atoms", message))
    if unknown := sum(len(rows.databases) for rows in training.world.unknown.values()):
        message = (
            f"{unknown:,} atoms are marked unknown. They were not scored, and count as false in clauses."
        )
        notices.append(Notice("unknown_atoms", message))
    return notices


def borrowed_declarations(databases: list[Database], source: Network | None) -> Network:
    """The source's declarations, if they cover the target. A database does not say which types it has."""
    known = source.schema.predicates if source else {}
    missing = sorted({name for database in databases for name in database if name not in known})
    if source is None or missing:
        raise InputError(
            f"declarations is needed: an .mln file that gives the argument types of {', '.join(missing)}, "
            "with lines such as friends(person, person).",
            code="declarations_needed",
        )
    return Network(replace(source.schema, constants={}), [])


def check_mapping(
    predicates: Mapping[str, str | None], constants: Mapping[str, str], source: Schema, target: Schema
) -> None:
    named = {name for members in source.constants.values() for name in members}
    faults = [f"the source has no constant {name}" for name in constants if name not in named]
    for old, new in predicates.items():
        if old not in source.predicates:
            faults.append(f"{old} is not among the source's predicates ({', '.join(source.predicates)})")
        elif new is not None and new not in target.predicates:
            faults.append(f"{new} is not among the target's predicates ({', '.join(target.predicates)})")
        elif new is not None and len(source.predicates[old]) != len(target.predicates[new]):
            faults.append(f"{old} and {new} take different numbers of arguments")
    if faults:
        raise InputError(f"Bad mapping: {'; '.join(faults)}.", code="invalid_params")


def check_constraints(databases: list[Database], declared: Network) -> None:
    """The data must obey the declarations' hard rules and ! marks, wherever it has no unknown atom."""
    schema, hard = declared.schema, [rule for rule in declared.rules if rule.hard]
    if not hard and not schema.exclusive:
        return
    world = World(schema, databases)
    partial = {name for name, rows in world.unknown.items() if len(rows.databases)}
    for rule in hard:
        complete = partial.isdisjoint(literal.predicate for literal in rule.clause)
        if complete and Bindings.of_databases(world).falsifying(rule.clause).any():
            raise InputError(
                f"The target breaks the hard rule {clause_text(rule.clause)} on line {rule.line} of the "
                "declarations. Remove its final period to have it weighted instead.",
                code="unsatisfiable",
            )
    for name, marked in schema.exclusive.items():
        kinds, (columns, homes) = schema.predicates[name], world.true[name]
        others = [position for position in range(len(kinds)) if position not in marked]
        blocks = np.prod([np.ones(len(databases)), *(world.sizes[kinds[at]] for at in others)], axis=0).sum()
        filled = np.unique([homes, *(columns[at] for at in others)], axis=1).shape[1]
        if filled < len(homes) or (filled < blocks and name not in partial):
            raise InputError(
                f"{name} is declared with !, so it needs exactly one true value in each of {blocks:,.0f} "
                f"cases. The target has {len(homes):,} in {filled:,}. Mend the data or remove the !.",
                code="unsatisfiable",
            )
