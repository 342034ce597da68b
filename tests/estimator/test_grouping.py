"""The grouping's measurements and rules, on landscapes made by hand."""

from functools import partial

import numpy as np
import pytest
from scipy import optimize, stats

from npbook._support import constants
from npbook.estimator.coding import Coding
from npbook.estimator.ellipses import Ellipses
from npbook.estimator.grouping import (
    Landscape,
    Link,
    against_hump,
    crack,
    group,
    tails,
)
from npbook.estimator.valleys import survey
from npbook.families.expectations import all_pairs
from npbook.families.scales import scale_of
from npbook.variational.ascent import State, Task
from npbook.variational.learning import first_normals
from npbook.variational.shares import Shares, Shortlists


def level(links, count, flatness=0.0):
    sizes, heights = np.full(count, 200.0), np.zeros(count)
    return Landscape(sizes, heights, links, 2, flatness)


def count_groups(land):
    return len(set(group(land).labels))


@pytest.mark.parametrize("seed", range(3))
def test_a_crack_is_the_best_binomial_ratio(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 2, 900)
    x = x[np.abs(x - rng.uniform(0.3, 0.7)) > 0.05]
    counts, _ = np.histogram(x, 144, (-1, 2))
    thin = constants.CRACK_DENSITY / (constants.CRACK_DENSITY + 2)
    ratios = []
    for width in (2, 3, 4, 6, 8, 12, 16, 24):
        for start in range(48, 97 - width):
            edges = start + width * np.array([-2, 0, 1, 3])
            left, window, right = map(np.sum, np.split(counts, edges)[1:4])
            total = window + min(left, right)
            laws = stats.binom.logpmf(window, total, [thin, 1 / 3])
            ratios.append(laws[0] - laws[1])
    assert crack(x, np.ones(len(x))) == pytest.approx(max(ratios))


def test_even_points_seldom_show_a_crack():
    samples = np.random.default_rng(0).uniform(-1, 2, (400, 600))
    found = np.array([crack(x, np.ones(600)) for x in samples])
    assert np.mean(found > np.log(constants.CRACK_TRIES)) < 0.05


def test_a_wall_closes_the_way_round():
    way_round = [Link(k, k + 1, 0, 0, 1.5) for k in range(2)]
    valley, wall = Link(0, 2, 30, 2, 1.5), Link(0, 2, 0, 0, 1.5, crack=30)
    assert count_groups(level([*way_round, valley], 3)) == 1
    labels = group(level([*way_round, wall], 3)).labels
    assert labels[0] != labels[2]


def test_flat_pieces_need_more_evidence():
    links = [Link(0, 1, 4, 0.6, 1.8)]
    assert count_groups(level(links, 2)) == 2
    assert count_groups(level(links, 2, flatness=10)) == 1


def test_strips_that_cross_join_once_one_has_grown():
    def strips_cross(first, second):
        return 3.0 * ({*first, *second} == {0, 1})

    strips, beside = Link(0, 1, 0, 0, 1), Link(2, 1, 0, 0.1, 1.5)
    for links, count in [([strips], 3), ([strips, beside], 1)]:
        land = level(links, 3)._replace(crossing=strips_cross)
        assert count_groups(land) == count


@pytest.mark.parametrize("turn", [0, 0.5, 1, 1.5])
def test_thin_ellipses_meet_end_to_end_at_any_bend(turn):
    directions = np.array([[-1, 0], [np.cos(turn), np.sin(turn)]])
    shapes = np.array([8 * np.outer(x, x) + np.eye(2) for x in directions])
    # A third, huge and round, keeps the table's own shape from mattering.
    shapes = np.append(shapes, [1e9 * np.eye(2)], axis=0)

    def measured(means):
        means = np.vstack([means, [0, 0]])
        ellipses = Ellipses(None, np.ones(3), means, shapes, *3 * [None])
        return ellipses.elongations(np.arange(2))

    elongation, alignment = measured(6 * directions)
    assert np.log(2) < elongation <= np.log(3) + 1e-6
    # The gap leaves each long axis at half of the turn.
    along = 1 + 8 * np.cos(turn / 2) ** 2
    assert alignment == pytest.approx(np.log(along / (10 - along)) / 2)
    assert measured([[0, 6], [0, 0]]).max() == 0


def test_a_rough_shape_is_cut_only_at_a_deep_valley():
    dips = [(4, 0.8), (4, 0.8), (12, 1.2)] * 15
    links = [Link(k, k + 1, *dip, 2) for k, dip in enumerate(dips)]
    links.append(Link(45, 46, 200, 9, 4))
    assert count_groups(level(links, 47, flatness=5)) == 2
    assert count_groups(level(links, 47)) > 15


def test_a_tail_is_low_and_holds_its_core():
    reaches = [1, 20, 1]
    links = [
        Link(0, k + 1, 0, 0, 1, reach=x) for k, x in enumerate(reaches)
    ]
    land = level(links, 4)._replace(heights=np.array([0, 3, 3, 0.2]))
    assert tails(land).tolist() == [[0, 1]]


def test_a_shared_tail_joins_only_one_core():
    links = [Link(0, k, 0, 0, 1.1, reach=2) for k in (1, 2)]
    land = level(links, 3)._replace(heights=np.array([0, 1.3, 1.3]))
    assert count_groups(land) == 2


def test_a_rough_shape_keeps_its_cracks_but_not_an_empty_space():
    links = [Link(k, k + 1, 8, 2, 2) for k in range(45)]
    links += [Link(45, 46, 16, 1.7, 2.4, crack=14), Link(46, 47, 300, 8, 7)]
    labels = group(level(links, 48, flatness=12)).labels
    assert len(set(labels[:47])) == 1
    assert labels[47] != labels[46]


def test_the_best_of_several_axes_pays_its_price():
    even = np.linspace(-1, 2, 900)
    cracked = even + 0.05 * np.sign(even - 0.5)
    shares, axes = np.ones(900), np.array([even, cracked])
    alone = crack(cracked, shares)
    assert crack(axes, shares, np.array([0, 2.0])) == pytest.approx(
        alone - 2
    )
    assert crack(axes, shares, np.array([0, 99.0])) == crack(even, shares)


@pytest.mark.parametrize("seed", range(3))
def test_the_best_hump_is_nearly_scipys_beta_fit(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(np.arange(200) % 2, 0.3)
    pair = np.log(
        stats.norm.pdf(x[:, None], [0, 1], 0.3).mean(axis=1)
    ).sum()
    bounds = {"a": (1, 25), "b": (1, 25), "loc": (-4, 0), "scale": (1, 9)}
    search = partial(optimize.differential_evolution, seed=seed)
    hump = -stats.fit(stats.beta, x, bounds, optimizer=search).nllf()
    found = against_hump(
        x, np.ones(200), np.full(2, 100.0), np.full(2, 0.3)
    )
    # The bins and the coarse grid of humps each cost a nat or so.
    assert found == pytest.approx(pair - hump, abs=2.5)


def test_the_survey_passes_over_a_component_that_thinning_empties():
    rng, n = np.random.default_rng(0), 15_000
    X = rng.normal(size=(n, 2))
    family = first_normals([scale_of(x) for x in X.T], correlated=True)
    pairs, shares = all_pairs(n, 2), np.tile([1.0, 1e-9], n)
    lists = Shortlists(2 * np.arange(n + 1), pairs)
    state = State(
        Task(X, np.ones(n), 1.0, family),
        family,
        Shares(lists, shares, np.zeros(n), np.zeros(n)),
        family.statistics(X, pairs, shares, 2, None),
    )
    coding = Coding(2, np.arange(2), np.arange(0), np.arange(0))
    land, _ = survey(state, coding, X, rng)
    assert land.links == []
    assert np.isfinite(land.heights).all()
