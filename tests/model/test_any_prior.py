"""Every algorithm under every kind of prior, against enumeration."""

import pickle
from itertools import combinations, product

import numpy as np
import pytest
from scipy import special, stats

import npbook as npb
from npbook.search.regrouping import regroup
from npbook.search.splitting import gain, split_blocks
from npbook.summaries.density import density_moments

FAMILY = npb.NormalNormal(0, 9, 1)
PARTITIONS = np.array(list(npb.all_partitions(6)))
COUNTS = PARTITIONS.max(axis=1) + 1


class Wavy(npb.CRP):
    """A sum over blocks, but log w is not convex, and n cannot grow."""

    def log_v(self, n, k):
        totals = [1.0]
        for i in range(1, min(n, 12) + 1):  # beyond 12, only up to a factor
            m = np.arange(1, i + 1)
            terms = special.comb(i - 1, m - 1) * np.exp(self.log_w(m))
            totals.append(terms @ totals[::-1])
        return np.full(len(k), -np.log(totals[-1]))

    def log_w(self, sizes):
        return 2 * np.cos(2.0 * sizes)


PRIORS = {
    "discount": npb.CRP(0.3, 0.6),
    "negative alpha": npb.CRP(-0.2, 0.3),
    "geometric": npb.MFM(stats.geom(0.3), 0.7),
    "at most three": npb.MFM(stats.randint(1, 4), 2),
    "own": Wavy(1),
}
every_prior = pytest.mark.parametrize("prior", PRIORS.values(), ids=PRIORS)


def data(seed, n=6, dim=1, spread=3):
    return np.random.default_rng(seed).normal(0, spread, (n, dim))


def log_likelihoods(X):
    """Of every partition, from SciPy's density of each subset."""
    x, scores = X[:, 0], {}
    for m in range(1, 7):
        law = stats.multivariate_normal(np.zeros(m), np.eye(m) + 9)
        for rows in combinations(range(6), m):
            scores[rows] = law.logpdf(x[list(rows)])
    blocks = map(npb.to_blocks, PARTITIONS)
    return np.array([sum(scores[tuple(b)] for b in z) for z in blocks])


@every_prior
def test_exact_methods_agree_with_enumeration(prior):
    model, log_prior = npb.Mixture(prior, FAMILY), prior.logpmf(PARTITIONS)
    together = PARTITIONS[:, :, None] == PARTITIONS[:, None, :]
    for seed in range(10):
        X = data(seed)
        joints = log_prior + log_likelihoods(X)
        chances, post = (
            special.softmax(joints),
            npb.exact_posterior(model, X),
        )
        post = pickle.loads(pickle.dumps(post)) if seed % 2 else post
        assert post.log_evidence == pytest.approx(special.logsumexp(joints))
        pmf = np.bincount(COUNTS, chances)
        assert np.allclose(post.num_clusters_pmf, pmf)
        assert np.allclose(post.coclustering(), together.T @ chances)
        for i in range(seed, len(PARTITIONS), 10):
            z = PARTITIONS[i]
            assert model.log_joint(X, z) == pytest.approx(joints[i])
            assert post.probability(z) == pytest.approx(chances[i])
        best = PARTITIONS[joints.argmax()]
        assert np.array_equal(post.map_labels, best)
        found = npb.map_partition(model, X)
        assert found.exact and np.array_equal(found.labels, best)
        # The search promises only that no single move helps.
        z = npb.map_partition(model, X, "search", rng=seed).labels
        for i, k in product(range(6), range(z.max() + 2)):
            moved = np.where(np.arange(6) == i, k, z)
            assert model.log_joint(X, moved) < model.log_joint(X, z) + 1e-8
        drawn = np.bincount(post.sample(4000, seed).max(1) + 1, minlength=7)
        error = 4.5 * np.sqrt(4000 * pmf * (1 - pmf)) + 3
        assert (abs(drawn - 4000 * pmf) < error).all()


@every_prior
@pytest.mark.parametrize("far", [0, 1e9])
def test_the_line_agrees_with_the_subsets(prior, far):
    model = npb.Mixture(prior, npb.NormalNormal(0, 9, 0.3))
    for seed in range(10):
        X = data(seed, 11)
        X[:2] += far
        line = npb.map_partition(model, X).labels
        assert np.array_equal(
            line, npb.exact_posterior(model, X).map_labels
        )


@every_prior
def test_one_point_is_one_cluster(prior):
    model = npb.Mixture(prior, FAMILY)
    evidence = stats.norm(0, np.sqrt(10)).logpdf(1)
    assert npb.exact_posterior(model, [1]).log_evidence == pytest.approx(
        evidence
    )
    for method in ("auto", "search"):
        found = npb.map_partition(model, [1], method)
        assert found.log_joint == pytest.approx(evidence)
    post = npb.sample_posterior(model, [1], 10, rng=0)
    assert np.allclose(post.trace["log_joint"], evidence)


@pytest.mark.parametrize("name", list(PRIORS)[:4])
def test_the_search_reaches_the_exact_map(name):
    model = npb.Mixture(PRIORS[name], npb.NormalNormal(0, 100, 1))
    for seed in range(10):
        X = data(seed, 150) / 3 + 6 * (np.arange(150)[:, None] % 5)
        found = npb.map_partition(model, X, "search", rng=seed).log_joint
        assert found == pytest.approx(npb.map_partition(model, X).log_joint)


@pytest.mark.parametrize("name", list(PRIORS)[:4])
def test_a_move_on_a_part_counts_the_other_blocks(name):
    model = npb.Mixture(PRIORS[name], FAMILY)
    for seed in range(10):
        rng = np.random.default_rng(seed)
        problem = model.prepare(data(seed, 30, 2))
        old, new = np.arange(30) % 2, np.arange(30) % 2
        rows, parts = np.arange(0, 30, 2), np.arange(15) % 2
        new[rows] = 2 * parts
        before = problem.log_joint(old)
        assert gain(problem.part(rows, 1), parts, 0 * parts) == (
            pytest.approx(problem.log_joint(new) - before)
        )
        moved = (
            split_blocks(problem, old, rng, set()),
            regroup(problem, old, 30, rng),
        )
        assert all(
            z is None or problem.log_joint(z) >= before for z in moved
        )


def test_exact_is_claimed_only_within_the_limit():
    model = npb.Mixture(PRIORS["at most three"], npb.NormalNormal(0, 99, 1))
    X = data(0, 2001) / 3 + 9 * (np.arange(2001)[:, None] % 4)
    assert npb.map_partition(model, X[:2000]).exact
    found = npb.map_partition(model, X, rng=0)
    assert not found.exact and found.num_clusters == 3
    with pytest.raises(ValueError, match="limited to 2,000"):
        npb.map_partition(model, X, "exact")


def near(values, expected):
    """Whether independent chains' means centre on the expected value."""
    means = np.reshape(values, (40, -1)).mean(axis=1)
    return abs(means.mean() - expected) < 5 * stats.sem(means) + 1e-4


@every_prior
@pytest.mark.parametrize("moves", ["gibbs", "split-merge"])
@pytest.mark.filterwarnings("ignore::npbook.ConvergenceWarning")
def test_the_sampler_agrees_with_enumeration(prior, moves):
    model, X = npb.Mixture(prior, FAMILY), data(1, spread=2)
    exact = npb.exact_posterior(model, X)
    posts = [
        npb.sample_posterior(model, X, 900, moves=moves, n_jobs=1, rng=seed)
        for seed in range(10)
    ]
    counts = np.array([post.trace["num_clusters"] for post in posts])
    for k, chance in enumerate(exact.num_clusters_pmf):
        assert near(counts == k, chance)
    labels = np.array([post.labels for post in posts])
    for j, chance in enumerate(exact.coclustering()[0]):
        assert near(labels[..., j] == 0, chance)
    joints = [model.log_joint(X, z) for z in posts[0].labels[1, :40]]
    assert np.allclose(posts[0].trace["log_joint"][1, :40], joints)
    assert ("alpha" in posts[0].trace) == (type(prior) is npb.CRP)
    assert "log_joint" in repr(posts[0])


@pytest.mark.parametrize("name", ["discount", "at most three"])
@pytest.mark.filterwarnings("ignore::npbook.ConvergenceWarning")
def test_redrawing_gaps_keeps_the_prior(name):
    """Points with nothing seen say nothing about the partition."""
    family = npb.NormalInverseWishart([0, 0], 1, 5, 1)
    model, X = npb.Mixture(PRIORS[name], family), np.full((5, 2), np.nan)
    X[0] = 1
    post = npb.sample_posterior(model, X, 100, 40, warmup=20, rng=0)
    mean = model.crp.expected_num_clusters(5)
    assert near(post.trace["num_clusters"], mean)


@pytest.mark.filterwarnings("ignore::npbook.ConvergenceWarning")
def test_alpha_is_learned_beside_a_discount():
    X, grid = data(2), np.arange(0.05, 20, 0.1)
    models = [npb.Mixture(npb.CRP(alpha, 0.4), FAMILY) for alpha in grid]
    evidence = [npb.exact_posterior(m, X).log_evidence for m in models]
    mean = special.softmax(evidence + stats.gamma(3).logpdf(grid)) @ grid
    posts = [
        npb.sample_posterior(
            models[0], X, 900, alpha_prior=(3, 1), rng=seed
        )
        for seed in range(10)
    ]
    assert near([post.trace["alpha"] for post in posts], mean)
    trace, labels = posts[0].trace, posts[0].labels
    for s in range(0, 900, 30):
        model = npb.Mixture(npb.CRP(trace["alpha"][0, s], 0.4), FAMILY)
        joint = model.log_joint(X, labels[0, s])
        assert trace["log_joint"][0, s] == pytest.approx(joint)


@pytest.mark.parametrize("name", list(PRIORS)[:4])
def test_densities_are_ratios_of_joints(name):
    model = npb.Mixture(PRIORS[name], FAMILY)
    for seed in range(10):
        X, z = model.sample(7, rng=seed)
        x, seats = 0.3 * seed, range(z.max() + 3)
        moments = [
            sum(
                np.exp(model.log_joint([*X[:, 0], *[x] * more], [*z, *new]))
                for new in product(seats, repeat=more)
                if np.array_equal(npb.as_labels([*z, *new]), [*z, *new])
            )
            for more in range(3)
        ]
        mean, square = np.divide(moments[1:], moments[0])
        clusters = model.condition(X, z)
        for given in (clusters, pickle.loads(pickle.dumps(clusters))):
            assert np.exp(given.logpdf([x])) == pytest.approx(mean)
        points = model.prepare([x]).points
        log_mean, spread = density_moments(
            model.prepare(X), z[None], None, points, False
        )
        assert np.exp(log_mean) == pytest.approx(mean)
        assert spread == pytest.approx(square / mean**2 - 1)

    post = npb.sample_posterior(model, X, 500, rng=0)
    evidence = [
        npb.exact_posterior(model, rows).log_evidence
        for rows in (X, [*X, [x]])
    ]
    lower, upper = post.density_band([x])
    assert lower < post.density([x]) < upper
    assert post.density([x]) == pytest.approx(
        np.exp(np.diff(evidence)), 0.1
    )


@pytest.mark.parametrize("seed", range(10))
def test_the_law_of_the_number_of_components(seed):
    law, X = stats.binom(5, 0.4, loc=1), data(seed)
    likelihoods, joints = log_likelihoods(X), []
    for total in range(1, 7):
        # Each partition comes from so many of the labellings in 1..total.
        chances = [
            special.perm(total, z.max() + 1)
            * special.poch(0.7, np.bincount(z)).prod()
            / special.poch(0.7 * total, 6)
            for z in PARTITIONS
        ]
        joints.append(law.pmf(total) * np.exp(likelihoods) @ chances)
    expected = np.append(0, joints) / sum(joints)
    model = npb.Mixture(npb.MFM(law, 0.7), FAMILY)
    exact = npb.exact_posterior(model, X)
    assert np.allclose(exact.num_components_pmf, expected)
    sampled = npb.sample_posterior(model, X, rng=seed)
    # Four standard errors at an effective size of 1,600.
    assert np.allclose(sampled.num_components_pmf, expected, atol=0.05)


def test_what_cannot_be_served_is_refused_by_name():
    X = data(0)
    finite, own = (npb.Mixture(PRIORS[x], FAMILY) for x in list(PRIORS)[3:])
    for model, name in [(finite, "MFM"), (own, "Wavy")]:
        with pytest.raises(ValueError, match=f"alpha_prior.*{name}"):
            npb.sample_posterior(model, X, alpha_prior=(1, 1))
    with pytest.raises(ValueError, match="init has 6 clusters"):
        npb.sample_posterior(finite, X, init="singletons")
    with pytest.raises(ValueError, match="Wavy has no seating rule"):
        own.sample(6, rng=0)
    with pytest.raises(ValueError, match="Wavy has no seating rule"):
        npb.sample_posterior(own, X, rng=0).density_band([0])
    with pytest.raises(AttributeError, match="needs an MFM"):
        _ = npb.exact_posterior(own, X).num_components_pmf


@pytest.mark.parametrize("table", ["log_v", "log_w"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_broken_table_is_named(table, value):
    methods = {table: lambda *given: np.full(len(given[-1]), value)}
    model = npb.Mixture(type("Broken", (npb.CRP,), methods)(1), FAMILY)
    for call in (
        npb.exact_posterior,
        npb.map_partition,
        npb.sample_posterior,
    ):
        with pytest.raises(ValueError, match=f"Broken.{table}"):
            call(model, data(0, dim=2))
    with pytest.raises(ValueError, match=f"Broken.{table}"):
        model.log_joint([0, 1], [0, 0])
