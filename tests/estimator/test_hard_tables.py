"""Densities, shapes and ties that a mixture of normals can get wrong."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

import npbook as npb

pytestmark = pytest.mark.parametrize("seed", range(3))
MEASURES = [
    "bill_length_mm",
    "bill_depth_mm",
    "flipper_length_mm",
    "body_mass_g",
]


@pytest.fixture
def rng(seed):
    return np.random.default_rng(seed)


def fit(X, **options):
    X = X[:, None] if np.ndim(X) == 1 else X
    return npb.DPMixture(random_state=0, **options).fit(X)


def blobs(rng, n, centres, p=None):
    truth = rng.choice(len(centres), n, p=p)
    return rng.normal(np.array(centres, dtype=float)[truth]), truth


def agreement(truth, X):
    return adjusted_rand_score(truth, fit(X).labels_[: len(truth)])


def test_a_skewed_cloud_keeps_its_moments(rng):
    x = rng.exponential(size=5000)
    fitted = fit(x)
    assert fitted.n_clusters_ == 1 < len(fitted.components_)
    assert fitted.covariances_.item() == pytest.approx(x.var())
    drawn, _ = fitted.sample(200_000)
    assert drawn.std() == pytest.approx(x.std(), rel=0.03)
    # The true mean log density is -1; one normal scores -1.42.
    assert fitted.score(rng.exponential(size=(50_000, 1))) > -1.04


@pytest.mark.parametrize(
    ("law", "shape"),
    [
        (stats.expon(), (2000, 1)),
        (stats.uniform(), (500, 2)),
        (stats.lognorm(1), (1000, 5)),
        (stats.t(3), (1000, 3)),
        (stats.gamma(2), (30_000, 2)),
    ],
)
def test_one_cloud_is_one_cluster(rng, law, shape):
    assert fit(law.rvs(shape, random_state=rng)).n_clusters_ == 1


@pytest.mark.parametrize(("n", "d"), [(60, 200), (150, 60)])
def test_correlated_columns_hide_no_clusters_in_a_wide_table(rng, n, d):
    X = rng.normal(size=(2 * n, 3)) @ rng.normal(0, 0.6, (3, d))
    X += rng.normal(0, 0.7, X.shape)
    truth = np.arange(2 * n) % 3
    X += rng.normal(size=(3, d))[truth]
    fitted, apart = fit(X[:n]), fit(X[:n], clusters="components")
    assert adjusted_rand_score(truth, fitted.predict(X)) > 0.9
    assert fitted.score(X) == apart.score(X)


def test_a_wide_table_may_have_gaps_and_a_wild_value(rng):
    truth = np.arange(90) % 2
    X = rng.normal(size=(90, 40)) + 2 * rng.normal(size=(2, 40))[truth]
    X[rng.random(X.shape) < 0.1], X[0, 0] = np.nan, 1e100
    assert agreement(truth, X) > 0.9


def test_a_narrow_component_inside_a_wide_one(rng):
    X = rng.normal(size=(2000, 2)) * np.repeat([0.5, 10], 1000)[:, None]
    fitted = fit(X)
    assert (fitted.n_clusters_, len(fitted.components_)) == (1, 2)
    assert fitted.covariances_[0] == pytest.approx(np.cov(X.T, bias=True))
    assert fit(X, clusters="components").n_clusters_ == 2


def test_a_small_narrow_cluster_keeps_its_width(rng):
    truth = np.repeat([0, 1, 2], [40, 980, 980])
    centres = np.array([[0, 25], [0, 0], [25, 0]])[truth]
    fitted = fit(rng.normal(centres, np.where(truth, 3, 0.1)[:, None]))
    assert np.array_equal(fitted.labels_, truth)
    widths = np.sqrt(fitted.covariances_[0].diagonal())
    assert widths == pytest.approx(0.1, rel=0.4)


def test_rings_and_crescents(seed):
    for X, truth in [
        make_moons(1000, noise=0.06, random_state=seed),
        make_circles(1500, noise=0.04, factor=0.5, random_state=seed),
    ]:
        assert agreement(truth, X) > 0.98


def test_slabs_with_narrow_gaps(rng):
    truth = np.arange(3000) % 3
    X = rng.random((3000, 2)) * [6, 1] + np.outer(truth, [0, 1.35])
    assert agreement(truth, X) > 0.95


def test_a_crack_between_two_dense_edges(rng):
    truth = np.arange(4000) % 2
    X = rng.random((4000, 2)) ** [1.4, 0.8] * [2, 3] + [0.25, -1.5]
    assert agreement(truth, X * (2 * truth[:, None] - 1)) > 0.7


def test_a_dense_square_beside_a_sparse_slab(rng):
    square, slab = rng.random((2000, 2)), rng.random((2000, 2))
    X = np.vstack([square, slab * [4, 6] + [1.3, 0]])
    assert agreement(np.repeat([0, 1], 2000), X) > 0.85


def test_frames_are_not_cut_at_their_corners(rng):
    truth, sides = np.arange(8000) % 2, rng.integers(4, size=8000)
    z = (1 + 1j * rng.uniform(-1, 1, 8000)) * 1j**sides * (1 + truth)
    assert agreement(truth, rng.normal(np.c_[z.real, z.imag], 0.04)) > 0.99


def test_exact_circles_whose_tangents_line_up_stay_apart(rng):
    truth = np.arange(2400) % 4
    turns = np.linspace(0, 2 * np.pi, 2400) + rng.random()
    z = np.exp(1j * turns) + 1.6 * 1j**truth
    assert agreement(truth, np.c_[z.real, z.imag]) > 0.95


def test_combs_are_not_cut_at_their_joints(rng):
    def bar(x, y, width, height):
        count = int(200 * width * height)
        return rng.random((count, 2)) * [width, height] + [x, y]

    comb = np.vstack(
        [bar(0, 0, 1, 6), *(bar(1, y, 3, 0.6) for y in (0, 2.4, 4.8))]
    )
    truth = np.repeat([0, 1], len(comb))
    assert agreement(truth, np.vstack([comb, [5.7, 6.6] - comb])) > 0.85


def test_lines_that_cross_are_two_clusters(rng):
    truth = np.arange(600) % 2
    X = rng.normal(size=(600, 2)) * np.array([[3, 0.2], [0.2, 3]])[truth]
    assert agreement(truth, X) > 0.7


def test_even_bars_that_cross_stay_apart(rng):
    bar = np.c_[rng.uniform(-1, 1, 1000), rng.normal(0, 0.06, 1000)]
    truth = np.arange(1000) % 2
    X = np.where(truth[:, None], bar, bar[:, ::-1]) @ [[1, 0.3], [-0.2, 1]]
    # One bar may be cut where the other runs through it.
    assert agreement(truth, X) > 0.4


def test_cores_share_a_tail_by_distance(rng):
    narrow, broad = (
        rng.normal([2, 0], 0.15, (200, 2)),
        rng.normal([-2, 0], 0.4, (400, 2)),
    )
    X = np.vstack([narrow, broad, rng.normal(0, 3, (1500, 2))])
    fitted = fit(X)
    assert adjusted_rand_score(X[:, 0] > 0, fitted.labels_) > 0.85
    # With only the column in which the cores agree, a row is in doubt.
    gappy = fitted.predict_proba([[np.nan, 4.0], [4.0, np.nan]])
    assert gappy.max(axis=1) == pytest.approx([0.5, 1], abs=0.1)


def test_a_crowd_of_normal_clusters_is_not_one_rough_shape(rng):
    truth = np.arange(3600) % 36
    grid = 4.3 * np.column_stack(np.divmod(truth, 6))
    assert agreement(truth, grid + rng.normal(size=(3600, 2))) > 0.75


def test_the_density_at_a_point_mass_follows_the_units(rng):
    x = rng.exponential(size=(500, 1)) * (rng.random((500, 1)) < 0.7)
    at = np.array([[0.0], [1.0]])
    small, large = (fit(x * k).score_samples(at * k) for k in (1, 1000))
    assert np.allclose(small - large, np.log(1000), atol=0.25)
    assert small[0] > small[1] + 5


def test_a_coin_beside_a_flat_column_divides_no_cluster(rng):
    truth = np.arange(20_000) % 2
    table = pd.DataFrame(
        {
            "size": rng.normal(10 * truth),
            "time": rng.random(20_000),
            "coin": rng.random(20_000) < 0.1 + 0.4 * truth,
        }
    )
    assert agreement(truth, table) > 0.99


def test_a_rare_cluster_beside_one_that_the_survey_thins(rng):
    X = rng.normal(size=(300_000, 2))
    X[:60, 0] += 9
    labels = fit(X).labels_
    assert labels.max() == 1 and np.mean(labels[:60] != labels[-1]) > 0.9


def test_thin_sheets_under_overall_size(rng):
    truth = np.arange(210) % 3
    size = 1 + 0.2 * rng.normal(size=(210, 1))
    shapes = 1 + 0.1 * np.eye(3, 5)[truth]
    X = size * shapes + 0.012 * rng.normal(size=(210, 5))
    assert agreement(truth, X) > 0.9


@pytest.mark.parametrize("share", [0.1, 0.3])
def test_noise_is_marked_and_makes_no_cluster(rng, share):
    birds = pd.DataFrame(npb.datasets.penguins()).dropna(subset=MEASURES)
    X, count = birds[MEASURES].to_numpy(), round(342 * share / (1 - share))
    noise = rng.uniform(X.min(axis=0), X.max(axis=0), (count, 4))
    fitted = fit(np.vstack([X, noise]))
    assert fitted.n_clusters_ == 3
    assert (
        adjusted_rand_score(birds["species"], fitted.labels_[:342]) > 0.85
    )
    assert np.mean(fitted.outlier_proba(noise) > 0.5) > 0.6
    assert np.mean(fitted.outlier_proba(X) > 0.5) < 0.05


def test_much_noise_among_many_rows_is_still_noise(rng):
    X, truth = blobs(rng, 20_000, [[0, 0], [12, 0], [6, 10]])
    litter = rng.uniform(-12, 24, (10_000, 2))
    fitted = fit(np.vstack([X, litter]))
    assert fitted.n_clusters_ == 3
    assert np.mean(fitted.outlier_proba(litter) > 0.5) > 0.85
    assert adjusted_rand_score(truth, fitted.labels_[:20_000]) > 0.99


def test_a_uniform_cloud_is_not_noise(rng):
    X = rng.random((1000, 2))
    assert fit(X).outlier_proba(X).mean() < 0.02


def test_two_small_clusters_far_from_the_rest(rng):
    centres = [[0, 0], [300, 0], [308, 0]]
    X, truth = blobs(rng, 1000, centres, [0.92, 0.04, 0.04])
    assert agreement(truth, X) == 1


@pytest.mark.parametrize("span", [1e7, 1e11])
def test_start_and_end_cluster_as_start_and_duration(rng, span):
    truth, start = np.repeat([0, 1], 300), rng.normal(size=600) * span
    end = start + rng.normal(60 + 540 * truth, 10)
    assert agreement(truth, np.column_stack([start, end])) == 1


def test_a_minority_four_widths_away(rng):
    X, _ = blobs(rng, 9000, [[0, 0], [4, 0]], [0.9, 0.1])
    assert fit(X).n_clusters_ == 2


def test_hundreds_of_small_clusters_among_many_rows(rng):
    truth = np.arange(12_000) % 400
    X = rng.normal(8 * np.column_stack(np.divmod(truth, 20)))
    assert fit(X).n_clusters_ == 400


@pytest.mark.parametrize("imputed", [False, True])
def test_one_repeated_value_erases_no_cluster(rng, imputed):
    X, truth = blobs(rng, 900, [[10, 0], [18, 0], [26, 0], [34, 0]])
    X[:90, 0] = imputed * X[:, 0].mean()
    model = npb.Mixture(npb.CRP(1), npb.NormalInverseWishart.from_data(X))
    for labels in fit(X).labels_, npb.map_partition(model, X, rng=0).labels:
        assert labels.max() + 1 in (4, 5)
        assert adjusted_rand_score(truth[90:], labels[90:]) > 0.98


def test_exact_zeros_stand_apart(rng):
    x = np.append(np.zeros(1200), rng.gamma(4, 3000, 800))
    fitted = fit(x)
    assert np.mean(fitted.labels_ == (x > 0)) > 0.995
    drawn, _ = fitted.sample(20_000)
    assert np.mean(drawn == 0) == pytest.approx(0.6, abs=0.02)
    assert np.mean(drawn < 0) < 0.01


def test_a_few_rows_many_times_each(rng):
    points = np.array([[0, 0], [10, 3], [2, 14], [31, 7], [17, 25]])
    for shift in (0, rng.random((5, 2))):
        assert fit(np.repeat(points + shift, 200, axis=0)).n_clusters_ == 5
    assert fit(np.repeat([0, 100], 100)).n_clusters_ == 2


@pytest.mark.parametrize("noise", [0, 1e-7, 1e-3])
def test_replicates_are_not_clusters(rng, noise):
    X, truth = blobs(rng, 150, [[0, 0], [10, 0], [0, 10]])
    assert agreement(truth, rng.normal(np.tile(X, (3, 1)), noise)) == 1


def test_readings_heaped_on_round_values_make_no_slices(rng):
    X = rng.normal([130, 0], [18, 1], (1000, 2))
    X[:, 0] = np.where(
        rng.random(1000) < 0.7, X[:, 0].round(-1), X[:, 0].round()
    )
    assert fit(X).n_clusters_ == 1


def test_a_column_that_was_constant_is_still_checked(rng):
    X = np.column_stack([rng.normal(size=200), np.full(200, 7.0)])
    fitted, new = fit(X), [[0, 7], [0, 1e6]]
    usual, odd = fitted.score_samples(new)
    assert usual == pytest.approx(stats.norm.logpdf(0), abs=0.2)
    assert odd < usual - 20
    assert fitted.outlier_proba(new).round().tolist() == [0, 1]
