"""A cluster that the sample has missed is found among all the rows."""

import numpy as np
import pytest

from npbook.families.expectations import all_pairs
from npbook.families.scales import scale_of
from npbook.variational.ascent import Task, step
from npbook.variational.background import Background
from npbook.variational.learning import first_normals
from npbook.variational.strategy import _with_rare_clusters


@pytest.mark.parametrize("seed", range(10))
def test_a_missed_cluster_gets_one_component(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(100_000, 4))
    X[-80:, :2] += 9
    scales = [scale_of(column) for column in X.T]
    family = first_normals(scales, correlated=False)
    sample = family.statistics(
        X, all_pairs(2000, 1), np.ones(2000), 1, None
    )
    background = Background.around(scales).logpdf(X)
    task = Task(X, np.ones(len(X)), 1.0, family, background, learning=True)
    state = step(task, family.learn(sample), sample, noise=0)
    assert len(state) == 1 and state.noise > 79

    state = _with_rare_clusters(state, rng)
    assert len(state) == 2 and abs(state.sizes.min() - 80) < 3
    assert (np.diff([*state.history, state.bound]) > 0).all()
