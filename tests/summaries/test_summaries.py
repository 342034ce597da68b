"""Summaries of sampled partitions, against plain routes."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn.metrics import mutual_info_score

import npbook as npb
from npbook.summaries import density, losses
from npbook.summaries.point_estimate import point_estimate

T = [-3.1, -2.9, 2.9, 3.1]
MODEL = npb.Mixture(npb.CRP(1), npb.NormalNormal(0, 9, 1))
WISHART = npb.NormalInverseWishart([5, 0], 0.2, 6, [4, 0.5])
short_run = pytest.mark.filterwarnings("ignore:The chains disagree")


@pytest.fixture(scope="module")
def post():
    return npb.sample_posterior(MODEL, T, rng=0)


def plain_vi(a, b):
    own = mutual_info_score(a, a) + mutual_info_score(b, b)
    return own - 2 * mutual_info_score(a, b)


def plain_binder(a, b):
    return np.sum((a[:, None] == a) != (b[:, None] == b)) / 2


@pytest.mark.parametrize(
    "loss, plain", [("vi", plain_vi), ("binder", plain_binder)]
)
def test_expected_loss(loss, plain):
    labels, *draws = npb.CRP(3).sample(40, size=8, rng=0)
    expected = np.mean([plain(labels, z) for z in draws])
    found = losses.expected_loss(np.int8(draws), labels, loss)
    assert found == pytest.approx(expected)


def test_uncertainty():
    draws = npb.CRP(3).sample(30, size=20, rng=0)
    labels, own = draws[0], draws[0][:, None] == draws[0]
    drawn = draws[:, :, None] == draws[:, None]
    common = (own & drawn).sum(axis=2) / (own | drawn).sum(axis=2)
    found = losses.uncertainty(np.int8(draws), labels)
    assert np.allclose(found, 1 - common.mean(axis=0))


@short_run
@pytest.mark.parametrize("loss", ["vi", "binder"])
@pytest.mark.parametrize("seed", range(12))
def test_point_estimate_is_the_best_of_all_partitions(loss, seed):
    X = 2 * np.random.default_rng(seed).normal(size=(7, 2))
    post = npb.sample_posterior(MODEL, X, 10, init="one", rng=seed)
    least = min(post.expected_loss(z, loss) for z in npb.all_partitions(7))
    found = post.point_estimate(loss)
    assert post.expected_loss(found, loss) == pytest.approx(least)
    assert np.array_equal(found, npb.as_labels(found))


@pytest.mark.parametrize("loss", ["vi", "binder"])
def test_point_estimate_need_not_be_a_draw(loss):
    rng, truth = np.random.default_rng(0), np.arange(2000) % 5
    noise = rng.integers(8, size=(300, 2000))
    noisy = np.where(rng.random(noise.shape) < 0.1, noise, truth)
    draws = np.int8([npb.as_labels(z) for z in noisy])
    assert np.array_equal(point_estimate(draws, loss, False), truth)


def test_a_named_estimate_and_the_law_of_k(post):
    assert post.point_estimate().tolist() == [0, 0, 1, 1]
    exact = [0, 0, 0.6035, 0.3467, 0.0498]
    assert np.allclose(post.num_clusters_pmf, exact, atol=0.04)


def test_coclustering_of_chosen_rows(post):
    expected = post.coclustering()[np.ix_([3, 0, 2], [3, 0, 2])]
    assert np.array_equal(post.coclustering([3, 0, 2]), expected)


def test_a_huge_matrix_is_refused():
    X, start = np.zeros(1_000_000), np.zeros(1_000_000, dtype=int)
    post = npb.sample_posterior(MODEL, X, 1, 1, warmup=0, init=start)
    with pytest.raises(ValueError, match="10,000.*point_estimate"):
        post.coclustering()


@short_run
def test_density_uses_each_draws_alpha():
    X, _ = npb.Mixture(npb.CRP(1), WISHART).sample(12, rng=0)
    post = npb.sample_posterior(
        npb.Mixture(npb.CRP(1), WISHART),
        X,
        draws=40,
        alpha_prior=(2, 1),
        max_megabytes=0.0005,
        rng=0,
    )
    alphas = post.trace["alpha"][:, :: post.thin].ravel()
    logs = [
        npb.Mixture(npb.CRP(alpha), WISHART).condition(X, z).logpdf(X + 1)
        for alpha, z in zip(
            alphas, post.labels.reshape(-1, 12), strict=True
        )
    ]
    assert np.allclose(post.density(X + 1), np.exp(logs).mean(axis=0))


def test_density_is_a_ratio_of_evidences(post):
    x = np.linspace(-20, 20, 401)
    assert np.trapezoid(post.density(x), x) == pytest.approx(1)
    with_x, without = (npb.exact_posterior(MODEL, X) for X in ([*T, 2], T))
    exact = np.exp(with_x.log_evidence - without.log_evidence)
    assert post.density([2])[0] == pytest.approx(exact, rel=0.02)


@pytest.mark.parametrize("discount", [0, 0.4])
def test_a_draws_own_alpha_replaces_the_models(discount):
    models = [npb.Mixture(npb.CRP(a, discount), WISHART) for a in (0.3, 6)]
    X, z = models[1].sample(8, rng=1)
    points = models[0].prepare(X + 0.5).points
    moments = [
        density.density_moments(model.prepare(X), z[None], a, points, False)
        for model, a in zip(models, ([6.0], None), strict=True)
    ]
    assert np.allclose(*moments)


def test_second_moment_is_the_density_of_two_more_points():
    model = npb.Mixture(npb.CRP(1.7), WISHART)
    X, z = model.sample(6, rng=1)
    x, more = X[:1] + 0.5, np.vstack([X, X[0] + 0.5, X[0] + 0.5])
    logs = [
        model.log_joint(more, longer) - model.log_joint(X, z)
        for longer in npb.all_partitions(8)
        if np.array_equal(longer[:6], z)
    ]
    log_mean, spread = density.density_moments(
        model.prepare(X),
        z[None],
        None,
        model.prepare(x).points,
        False,
    )
    second = np.exp(2 * log_mean) * (1 + spread)
    assert second.item() == pytest.approx(np.exp(logs).sum())


@short_run
def test_band_has_width_when_the_partition_is_certain():
    model = npb.Mixture(npb.CRP(1e-9), npb.NormalNormal(0, 1e6, 1))
    post = npb.sample_posterior(model, np.zeros(400), 5, 1, warmup=0, rng=0)
    theta = stats.norm.ppf([0.05, 0.95], scale=1 / 20)
    band = np.ravel(post.density_band([2], level=0.9))
    assert np.allclose(band, stats.norm.pdf(2, theta), rtol=0.01)


def test_band_far_from_the_data(post):
    assert np.array_equal(post.density_band([1e9, -1e50]), np.zeros((2, 2)))


@pytest.mark.parametrize(
    "method, arguments, name",
    [
        ("point_estimate", ["mode"], "loss"),
        ("expected_loss", [[0, 1]], "labels"),
        ("uncertainty", [[0, 1]], "labels"),
        ("coclustering", [[4]], "rows"),
        ("coclustering", [[0.5]], "rows"),
        ("density", [[[1, 2]]], "points"),
        ("density", [[np.inf]], "points"),
        ("density_band", [[0], 1], "level"),
        ("density_band", [np.zeros(10**6)], "points"),
    ],
)
def test_bad_arguments_are_named(post, method, arguments, name):
    with pytest.raises(ValueError, match=name):
        getattr(post, method)(*arguments)


@short_run
@pytest.mark.parametrize("shape", [(1, 1), (9, 1), (9, 2)])
@pytest.mark.parametrize(
    "name",
    ["num_clusters", "coclustering", "uncertainty", "density", "trace"],
)
def test_plots_draw_on_the_given_axes(shape, name):
    X = np.random.default_rng(0).normal(size=shape)
    post, ax = npb.sample_posterior(MODEL, X, 5, rng=0), Figure().subplots()
    assert getattr(npb.plot, name)(post, ax=ax) is ax
    assert ax.has_data() and ax.get_xlabel()


def test_plots_of_an_exact_posterior():
    exact, ax = npb.exact_posterior(MODEL, T), Figure().subplots()
    heights = npb.plot.num_clusters(exact, ax).containers[0].datavalues
    assert np.allclose(heights, exact.num_clusters_pmf[2:])
    image = npb.plot.coclustering(exact, ax, sort=False).images[0]
    assert np.array_equal(image.get_array(), exact.coclustering())
    with pytest.raises(TypeError, match="post must"):
        npb.plot.density(exact, ax=ax)
