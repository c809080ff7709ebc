"""The served blend gives what its members and corrections give one by one."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

import steelyard
from steelyard.core.auto.correction.corrected import Correction, KernelTerm, LeafTerm
from steelyard.core.auto.ensemble import Ensemble
from steelyard.core.auto.fused import fuse
from steelyard.core.auto.source.additive import Bends, Exponential
from steelyard.core.auto.source.spaces import KernelPredictor, Partition, Space
from steelyard.core.auto.source.spread import Spread
from steelyard.core.auto.source.views import View
from steelyard.core.compiled.program import ROWS_PER_TASK
from steelyard.core.learners.blend import Blend
from steelyard.core.learners.gbm import Gbm
from steelyard.core.learners.linear import Linear, LinearPredictor
from steelyard.core.learners.tails import Tails
from steelyard.core.learners.tree import Tree
from steelyard.core.sample import Sample
from steelyard.core.storable import from_bytes, to_bytes
from steelyard.core.tasks.warm import warm_up


def every_kind_of_part(classes):
    rng = np.random.default_rng(classes)
    X = 2 * rng.normal(size=(300, 5))
    y = (X @ rng.normal(size=(5, classes))).argmax(axis=1) if classes else X[:, 0] * X[:, 1] / 9
    sample, outputs = Sample(X, y, np.ones(300), classes), classes if classes > 2 else 1
    tails, marked = Tails(np.array([1]), np.array([-50.0]), np.array([50.0])), View(marks_target=True)
    guided, shape = View(guides=[line := Linear().fit(sample)]), (classes,) * bool(classes)

    def space(tails=None):
        return Space(np.array([0, 1, 3]), None, rng.normal(size=3), rng.random(3), tails)

    def terms(width):
        return [
            *(
                KernelTerm(one, smooth, rng.normal(size=(9, 3)), rng.normal(size=(9, width)) / 9)
                for one in (space(), space(tails))
                for smooth in (False, True)
            ),
            LeafTerm(Partition.of(splits, View()), rng.normal(size=(len(splits.left), width)) / 9),
        ]

    boosted = Gbm(rounds=5, start=Linear())
    members = [
        line,
        boosted.fit(sample),
        Gbm(rounds=3).fit(sample),
        tails.given_to(Linear()).fit(sample),
        Bends.of(X, np.arange(3)).given_to(Linear()).fit(sample),
        *(view.wrap(boosted.fit(view.sample(sample))) for view in (marked, guided)),
        KernelPredictor(
            space(), X[:7, :3], LinearPredictor(rng.normal(size=(7, *shape)), rng.normal(size=shape))
        ),
        Blend([line, line.rescaled(2)], [1, 3]) if classes else Exponential(line, 0.5, 2, 1),
    ]
    splits, spread = members[1].trees.splits, Spread(np.array([-1.0, 1]), np.array([0.5, 2]))
    coef, reach = rng.normal(size=(3, outputs, 4)), rng.random((outputs, 2))
    shares, alone, nobody = np.array([0.3, 0.7]), np.ones(1), np.zeros(0, int)
    corrections = [
        (0.2, np.array([4, 1]), Correction(classes, shares, coef[:2], terms(2 * outputs), shares)),
        (0.2, np.array([0, 7]), Correction(classes, shares, coef[2:], terms(outputs), alone, spread, reach)),
        (0.1, nobody, Correction(classes, nobody, coef[:1, :, :2], terms(outputs), alone)),
    ]
    model = Ensemble(classes, members, rng.dirichlet(np.ones(len(members))) / 2, corrections)
    return model, X


def program_of(model, width=5):
    return fuse(width, model.n_classes, model.members, model.shares, model.corrections)


@pytest.mark.parametrize("classes", [0, 2, 3, 9])
def test_every_kind_of_part_gives_its_own_answer(classes):
    model, X = every_kind_of_part(classes)
    far = np.random.default_rng(0).uniform(-11, 11, (2 * ROWS_PER_TASK + 7, 5)).astype(np.float32)
    program = program_of(model)
    for rows in (X, X[:1], far):
        np.testing.assert_allclose(program.run(rows).squeeze(), model.predict(rows).squeeze(), 1e-9, 1e-11)
    far[far < 9] = 0
    np.testing.assert_allclose(program.run(far).squeeze(), model.predict(far).squeeze(), 1e-9, 1e-11)
    np.testing.assert_array_equal(program.run(sparse.csr_array(far)), program.run(far))


def test_sparse_rows_are_read_along_their_topics():
    rng = np.random.default_rng(0)
    X = sparse.random_array((300, 90), density=0.04, format="csr", dtype=np.float32, rng=rng)
    space = Space(np.arange(5, 90), rng.normal(size=(85, 9)), rng.normal(size=9), rng.random(9))
    kernel = KernelPredictor(
        space, rng.normal(size=(7, 9)), LinearPredictor(rng.normal(size=7), np.array(0.0))
    )
    model = Ensemble(0, [kernel], np.ones(1), [])
    np.testing.assert_allclose(program_of(model, 90).run(X)[:, 0], model.predict(X), atol=1e-5)


def test_terms_that_share_their_anchors_count_as_their_sum():
    model, X = every_kind_of_part(3)
    share, read, whole = model.corrections[0]
    kernels = [replace(term, dual=part * term.dual) for term in whole.terms[:-1] for part in (0.25, 0.75)]
    split = replace(whole, terms=[*kernels, whole.terms[-1]])
    parted = replace(model, corrections=[(share, read, split), *model.corrections[1:]])
    np.testing.assert_allclose(parted.predict(X), model.predict(X), 1e-9, 1e-11)


def test_a_member_that_also_guides_another_is_worked_out_once_after_loading():
    model = from_bytes(to_bytes(every_kind_of_part(2)[0]))
    guided = model.members[6]
    alone, both = (
        program_of(Ensemble(2, members, np.ones(len(members)), []))
        for members in ([guided], [model.members[0], guided])
    )
    assert guided.view.guides[0] is not model.members[0]
    assert len(alone.steps) == len(both.steps)


def test_what_no_program_can_do_is_left_to_the_members():
    warm_up()
    model, X = every_kind_of_part(3)
    tree = Tree().fit(Sample(X, X[:, :3].argmax(axis=1), np.ones(len(X)), 3))
    odd, plain = (
        Ensemble(3, [model.members[0], one], np.full(2, 0.5), []) for one in (tree, model.members[1])
    )
    assert program_of(odd) is None
    np.testing.assert_array_equal(odd.for_serving().predict(X), odd.predict(X))
    np.testing.assert_allclose(plain.for_serving().predict(sparse.csr_array(X)), plain.predict(X), atol=1e-9)


@pytest.mark.parametrize("label", ["amount", "size"])
@pytest.mark.parametrize("labels", [0, 40, 320])
def test_trained_models_are_fused_whole(label, labels):
    rng = np.random.default_rng(labels)

    def table(rows, known):
        x, tail = rng.normal(size=rows), rng.lognormal(0, 1.5, rows)
        amount = np.exp(x / 2) + tail + rng.random(rows)
        truth = amount if label == "amount" else np.array(["s", "m", "l"])[np.digitize(amount, [2, 4])]
        columns = {"x": x, "tail": tail, "kind": rng.choice(["a", "b", "c"], rows)}
        return pa.table(columns | {label: pa.array(truth, mask=np.arange(rows) >= known)})

    warm_up()
    model = steelyard.train(table(500, 500), table(400, labels), label=label)
    ensemble, X = model.predictor, model.encoder.transform((fresh := table(50, 0)).to_pylist())
    while not isinstance(ensemble, Ensemble):
        ensemble = ensemble.inner
    assert program_of(ensemble, X.shape[1])
    np.testing.assert_allclose(model.predict(fresh).output, model.predictor.predict(X), 1e-9, 1e-11)
