"""Gaps in correlated normal columns, against numerical integration."""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp, multigammaln
from sklearn.metrics import adjusted_rand_score

import npbook as npb
from npbook.summaries.density import density_moments

SHAPE = np.array([[1.0, 0.7], [0.7, 2.0]])
FREE = npb.NormalInverseWishart([0.5, -1], 0.4, 5, SHAPE)
KNOWN = npb.NormalNormal([0.5, -1], [[3, -1], [-1, 2]], SHAPE / 3)
COIN = npb.DirichletCategorical([2], 0.5)
X = np.array([[0, 0.3], [1.2, np.nan], [np.nan, -2.5], [2, 1.5]])
TOSSES = np.array([[0], [np.nan], [1], [0]])
NEW = np.array([[0.8, 0.2]])


class Wrapped:
    """A user's family that reads its own tables."""

    dim = 3
    inner = npb.Product([(2, COIN), ([0, 1], FREE)])

    def read(self, X, name):
        return np.array(X, dtype=float)

    def prepare(self, X):
        return self.inner.prepare(X)


def mixture(family):
    return npb.Mixture(npb.CRP(1), family)


def whole_marginal(family, Y):
    """The textbook formula, for a stack of complete blocks."""
    m, mean = Y.shape[1], Y.mean(axis=1, keepdims=True)
    kappa, df = family.kappa + m, family.df + m
    spread, shift = Y - mean, mean - family.mean
    scale = family.scale + spread.mT @ spread
    scale += family.kappa * m / kappa * shift.mT @ shift
    total = family.df / 2 * np.linalg.slogdet(family.scale)[1]
    total += multigammaln(df / 2, 2) - multigammaln(family.df / 2, 2)
    total += np.log(family.kappa / kappa) - m * np.log(np.pi)
    return total - df / 2 * np.linalg.slogdet(scale)[1]


def log_marginal(family, Y):
    gaps = np.isnan(Y)
    if family is KNOWN:
        m, seen = len(Y), ~gaps.ravel()
        cov = np.kron(np.ones((m, m)), family.between)
        cov += np.kron(np.eye(m), family.within)
        mean = np.tile(family.mean, m)[seen]
        law = stats.multivariate_normal(mean, cov[np.ix_(seen, seen)])
        return law.logpdf(Y[~gaps])
    # The midpoint rule in an angle, whose tangent spans the line.
    angles = (np.arange(100) + 0.5) * np.pi / 100 - np.pi / 2
    grid = np.array(list(np.ndindex((100,) * gaps.sum())), dtype=int)
    filled = np.repeat(Y[None], len(grid), axis=0)
    filled[:, gaps] = 2 * np.tan(angles)[grid]
    widths = np.log(2 * np.pi / 100 / np.cos(angles) ** 2)[grid].sum(axis=1)
    return logsumexp(whole_marginal(family, filled) + widths)


def joints(family, Y, tosses=None):
    partitions = np.array(list(npb.all_partitions(len(Y))))
    block = functools.cache(lambda b: log_marginal(family, Y[list(b)]))
    prior = npb.CRP(1).logpmf
    if tosses is not None:
        prior = functools.partial(mixture(COIN).log_joint, tosses)
    scores = [
        prior(z) + sum(block(tuple(b)) for b in npb.to_blocks(z))
        for z in partitions
    ]
    return partitions, np.array(scores)


@pytest.mark.parametrize("kind", ["free", "known", "wrapped product"])
def test_the_sampler_matches_numerical_integration(kind):
    family = normal = KNOWN if kind == "known" else FREE
    data, new, tosses, more = X, NEW, None, None
    if kind == "wrapped product":
        family, data, new = Wrapped(), np.c_[X, TOSSES], np.c_[NEW, 1]
        tosses, more = TOSSES, np.vstack([TOSSES, 1])
    partitions, scores = joints(normal, X, tosses)
    chances = np.exp(scores - logsumexp(scores))
    with_new = joints(normal, np.vstack([X, NEW]), more)[1]
    density = np.exp(logsumexp(with_new) - logsumexp(scores))
    found = []
    for seed in range(10):
        post = npb.sample_posterior(
            mixture(family), data, 1000, 1, warmup=20, rng=seed
        )
        shares = (
            (post.labels[0, :, None] == partitions).all(axis=2).mean(axis=0)
        )
        found.append([*shares, post.density(new).item()])
    # Five standard errors, if half of the draws are effective.
    errors = 5 * np.sqrt(chances * (1 - chances) / 5000)
    assert (np.abs(np.mean(found, axis=0)[:-1] - chances) < errors).all()
    assert (
        np.abs(np.array(found)[:, :-1] - chances) < 3.2 * errors + 0.002
    ).all()
    densities = np.array(found)[:, -1]
    assert abs(densities.mean() - density) < 6 * stats.sem(densities)
    assert stats.sem(densities) < 0.02 * density


def test_several_gaps_in_a_row_follow_the_student_law():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(4, 6))
    family = npb.NormalInverseWishart(
        rng.normal(size=4), 0.5, 12, root @ root.T
    )
    Y = np.vstack([rng.normal(size=(5, 4)), [np.nan, 1, np.nan, np.nan]])
    problem = mixture(family).problem(Y, latent=True)
    block = problem.tally(np.array([0, 0, 0, 0, 0, 1]))[0]
    after = mixture(family).condition(Y[:5], [0] * 5).posteriors[0]
    nu, x = after.df - 3, problem.points[5]
    shape = after.scale * (1 + 1 / after.kappa) / nu
    seen = problem.scorer.log_observed(block, x) + problem.log_jacobian
    law = stats.t(nu, after.mean[1], shape[1, 1] ** 0.5)
    assert seen == pytest.approx(law.logpdf(1))

    draws = []
    for _ in range(1000):
        problem.scorer.redraw(block, x, rng)
        draws.append(family.mean + np.linalg.cholesky(family.scale) @ x[:4])
    assert np.array(draws)[:, 1] == pytest.approx(1)
    gap, slopes = 1 - after.mean[1], shape[1] / shape[1, 1]
    rest = shape - np.outer(slopes, shape[1])
    rest *= (nu + gap**2 / shape[1, 1]) / (nu + 1)
    for way in rng.normal(size=(3, 4)):
        centre = way @ (after.mean + slopes * gap)
        law = stats.t(nu + 1, centre, (way @ rest @ way) ** 0.5)
        assert stats.kstest(draws @ way, law.cdf).pvalue > 1e-4


# Short runs: the start is what is tested.
@pytest.mark.filterwarnings("ignore:The chains disagree")
@pytest.mark.parametrize(("dim", "share"), [(2, 0.15), (8, 0.3)])
def test_chains_find_planted_clusters(dim, share):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        z = np.arange(300) % 3
        Y = rng.normal(size=(300, dim)) + rng.normal(size=(300, 1))
        Y += 15 * ((z[:, None] + np.arange(dim)) % 3)
        Y[rng.random(Y.shape) < share] = np.nan
        family = npb.NormalInverseWishart(
            15, 0.01, 2 * dim + 2, 2 * dim + 2
        )
        post = npb.sample_posterior(
            mixture(family), Y, 40, 1, warmup=40, rng=seed
        )
        seen = ~np.isnan(Y).all(axis=1)
        assert (
            adjusted_rand_score(z[seen], post.point_estimate()[seen]) > 0.95
        )


def test_summaries_and_storage_leave_the_data_alone():
    data = np.vstack([X, [np.nan, np.nan]])
    before = data.copy()
    one, two = (
        npb.sample_posterior(
            mixture(FREE),
            data,
            300,
            2,
            max_megabytes=0.01,
            n_jobs=jobs,
            rng=0,
        )
        for jobs in (1, 2)
    )
    assert np.array_equal(data, before, equal_nan=True)
    assert np.array_equal(one.X, before, equal_nan=True)
    assert np.array_equal(one.labels, two.labels)
    assert one.labels.nbytes + one._gaps.nbytes <= 10_000
    assert set(one.summary()) == {"num_clusters", "log_joint", "alpha"}
    lower, upper = one.density_band(NEW)
    assert lower < one.density(NEW) < upper
    assert pickle.loads(pickle.dumps(one)).density(NEW) == one.density(NEW)
    (lower, upper), mean = one.density_band(data), one.density(data)
    assert (lower[:-1] < mean[:-1]).all() and (mean[:-1] < upper[:-1]).all()
    assert [lower[-1], upper[-1]] == pytest.approx([1, 1], abs=1e-4)
    assert np.array_equal(data, before, equal_nan=True)


@pytest.mark.parametrize("family", [FREE, KNOWN])
def test_new_points_with_gaps_match_numerical_integration(family):
    """E h(x) and E h(x)^2 are the densities of one and two new points."""
    model, old, draws = mixture(family), X[[0, 3]], 4000
    new = np.array([[0.8, np.nan]])
    scores = [
        logsumexp(s[z[:, 1] == 1])
        for z, s in (
            joints(family, np.vstack([old, *[new] * k])) for k in range(3)
        )
    ]
    first, second = np.array(scores[1:]) - scores[0]
    clusters = model.condition(old, [0, 1])
    assert clusters.logpdf(new) == pytest.approx(first, abs=1e-4)
    assert clusters.logpdf([*NEW, *new])[0] == pytest.approx(
        clusters.logpdf(NEW).item()
    )
    assert clusters.predict([[np.nan, 0], [3, np.nan]]).tolist() == [0, 1]

    both = model.problem(np.vstack([old, new]), latent=True)
    log_mean, spread = density_moments(
        both.subset(np.arange(2)),
        np.tile([0, 1], (draws, 1)),
        None,
        both.points[2:],
        False,
    )
    assert log_mean == pytest.approx(first, abs=1e-4)
    error = spread.mean() - np.expm1(second - 2 * first)
    assert abs(error) < 1e-4 + 5 * stats.sem(spread.ravel())


@pytest.mark.parametrize(
    "call",
    [
        npb.exact_posterior,
        npb.map_partition,
        lambda model, table: model.log_joint(table, [0] * 4),
        lambda model, table: model.condition(table, [0] * 4),
    ],
)
def test_other_algorithms_say_what_to_use(call):
    table = pd.DataFrame(np.c_[TOSSES, X], columns=["toss", "a", "b"])
    model = mixture(npb.Product([(0, COIN), ([1, 2], FREE)]))
    message = "row 1, column 'b'.*sample_posterior.*NormalInverseGamma"
    with pytest.raises(ValueError, match=message):
        call(model, table)


@pytest.mark.filterwarnings("ignore:The chains disagree")
@pytest.mark.parametrize("df", [1.01, 5])
@pytest.mark.parametrize(
    "data",
    [
        [[np.nan, np.nan]],
        np.full((30, 2), np.nan),
        [[0, np.nan], [1, np.nan], [9, np.nan]],
        [[0, 0], [1, 1], [1e9, np.nan], [np.nan, np.nan]],
    ],
)
def test_tables_with_little_in_them_give_finite_answers(data, df):
    model = mixture(npb.NormalInverseWishart(0, 0.1, df, 1))
    post = npb.sample_posterior(model, data, 300, 1, rng=0)
    assert np.isfinite(post.trace["log_joint"]).all()
    assert 0 < post.density(NEW) < np.inf


@pytest.mark.parametrize("family", [FREE, KNOWN])
def test_a_row_with_nothing_seen_changes_no_density(family):
    model, Y = mixture(family), X[[0, 3]]
    problem = model.problem(np.vstack([Y, [np.nan] * 2]), latent=True)
    for z in map(np.array, ([0, 0, 0], [0, 1, 1], [0, 0, 1])):
        expected = model.log_joint(Y, z[:2]) - model.crp.logpmf(z[:2])
        found = problem.log_joint(z) - model.crp.logpmf(z)
        assert found == pytest.approx(expected)
    scorer, (_, x, blank) = problem.scorer, problem.points
    block = problem.tally(np.array([0, 1, 1]))[1]
    held = scorer.log_predictive(block, x, 1) + problem.log_jacobian
    assert held == pytest.approx(model.log_joint(Y[1:], [0]))
    seen = scorer.log_observed(block, blank) + problem.log_jacobian
    assert seen == pytest.approx(0, abs=1e-12)
