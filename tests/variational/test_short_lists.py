"""The loops over shortlists agree with dense matrices of shares."""

import numpy as np
import pytest

from npbook._support.constants import NEGLIGIBLE
from npbook.families.expectations import Pairs
from npbook.families.normal_expectations import normals_for
from npbook.variational.ascent import Task, share_and_tally
from npbook.variational.proposals import merges
from npbook.variational.shares import handed_on
from npbook.variational.trials import _holdings

ROWS, COUNT = 200, 12


@pytest.fixture(params=range(10))
def state(request):
    """Components in a row, so that only some of them overlap."""
    rng = np.random.default_rng(request.param)
    labels = rng.permutation(ROWS) % COUNT
    X = rng.normal(3 * labels[:, None], 1, (ROWS, 2))
    family = normals_for(X.mean(axis=0), 0.001, 4, np.eye(2))
    weights, pairs = (
        rng.uniform(0.5, 2, ROWS),
        Pairs(np.arange(ROWS), labels),
    )
    task = Task(X, weights, 1.0, family, np.full(ROWS, -8.0))
    start = family.statistics(X, pairs, weights, COUNT, None)
    return share_and_tally(task, family, start, noise=5)


def test_leaders_and_overlaps(state):
    shares = state.matrix.toarray()
    assert np.allclose(
        shares.sum(1) + state.shares.noise, state.task.weights
    )
    assert np.array_equal(state.leaders, shares.argmax(axis=1))

    roots = np.sqrt(shares / state.sizes)
    expected = roots.T @ roots * (1 - np.eye(COUNT))
    a, b, amounts = state.overlaps
    assert 0 < len(a) == np.count_nonzero(expected) < COUNT * (COUNT - 1)
    assert np.allclose(amounts, expected[a, b])
    assert (np.diff(a - amounts / 2) >= 0).all()


def test_a_group_holds_its_shares_and_the_noise_that_it_trades(state):
    proposal = merges(state, np.random.default_rng(0), luck=1)
    groups = np.arange(len(proposal.counts))
    expected = state.matrix.toarray() @ (proposal.groups[:, None] == groups)
    expected += (proposal.traders[:, None] == groups) * state.shares.noise[
        :, None
    ]

    held, found = _holdings(state, proposal), np.zeros_like(expected)
    found[held.rows, held.groups] = held.weights
    # Each of a pair may leave out a crumb, of 0.003 of a weight below 2.
    assert np.allclose(found, expected, atol=0.013)


def test_handed_on_lists_offer_the_heirs_of_what_a_point_held(state):
    rng = np.random.default_rng(0)
    groups, counts = rng.integers(5, size=COUNT), rng.integers(1, 4, 6)
    extra = rng.integers(-1, 6, ROWS)
    shares = state.matrix.toarray()
    held = shares >= np.exp(-NEGLIGIBLE) * shares.sum(1, keepdims=True)
    owners = np.arange(6).repeat(counts)
    expected = held @ (groups[:, None] == owners) | (
        extra[:, None] == owners
    )

    starts, pairs = handed_on(state.shares, groups, counts, extra)
    assert np.array_equal(pairs, np.nonzero(expected))
    assert np.array_equal(np.diff(starts), expected.sum(axis=1))
    assert handed_on(state.shares, groups, 0 * counts, extra) is None
