"""The sampler: exact answers, hard inputs, seeds, threads and Dask."""

import _thread
import pickle
import signal
import threading
import time
from concurrent.futures import CancelledError

import joblib
import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import special, stats
from sklearn.metrics import adjusted_rand_score

import npbook as npb
from npbook._support import threads
from npbook.mcmc import moves, parallel_chains, sweeps
from npbook.mcmc.diagnostics import (
    ConvergenceWarning,
    effective_size,
    r_hat,
)
from npbook.model import blocks

T = np.array([-3.1, -2.9, 2.9, 3.1])
NORMAL = npb.NormalNormal(0, 9, 1)
WISHART = npb.NormalInverseWishart(0, 0.2, 4, 2)
MODEL = npb.Mixture(npb.CRP(1), NORMAL)
TEN = 1.5 * np.random.default_rng(0).normal(size=(10, 3))

both_families = pytest.mark.parametrize(
    "family", [NORMAL, WISHART], ids=["normal", "wishart"]
)
short_run = pytest.mark.filterwarnings("ignore:The chains disagree")


def assert_matches(post, pmf, together):
    """Within 5 standard errors, found from independent chains."""
    n = post.labels.shape[2]
    counts = post.trace["num_clusters"][..., None] == np.arange(n + 1)
    pairs = post.labels[..., None] == post.labels[..., None, :]
    assert np.allclose(post.num_clusters_pmf, counts.mean(axis=(0, 1)))
    assert np.allclose(post.coclustering(), pairs.mean(axis=(0, 1)))
    for events, exact in [(counts, pmf), (pairs, together)]:
        by_chain = events.mean(axis=1)
        draws = events.shape[0] * events.shape[1]
        # Rare events may not be seen often enough to show a spread.
        error = by_chain.std(axis=0, ddof=1) / np.sqrt(len(by_chain))
        error = np.maximum(error, np.sqrt(exact * (1 - exact) / draws))
        gap = np.abs(by_chain.mean(axis=0) - exact)
        assert np.all(gap <= 5 * error + 10 / draws), "not the posterior"


def assert_exact(model, X, draws=1500, chains=24, **options):
    exact = npb.exact_posterior(model, X)
    post = npb.sample_posterior(model, X, draws, chains, rng=0, **options)
    assert_matches(post, exact.num_clusters_pmf, exact.coclustering())


def grid_of_blobs(side, size, gap=20):
    labels = np.repeat(np.arange(side**2), size)
    noise = np.random.default_rng(0).normal(size=(len(labels), 2))
    return gap * np.column_stack(divmod(labels, side)) + noise, labels


@both_families
@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("kind", ["gibbs", "split-merge", "both"])
def test_matches_the_exact_posterior(family, dim, kind):
    model = npb.Mixture(npb.CRP(0.7), family)
    assert_exact(model, TEN[:, :dim], moves=kind, init="one")


@short_run
@pytest.mark.parametrize("share_of_log_q", [1, 0.5, 0])
def test_a_broken_ratio_is_caught(monkeypatch, share_of_log_q):
    """Two kernels run as Python, so that what they call can change."""
    deal = moves._deal

    def tampered(scorer, state, count, floor, rng):
        return share_of_log_q * deal(scorer, state, count, -np.inf, rng)

    monkeypatch.setattr(sweeps, "_advance", sweeps._advance.__wrapped__)
    monkeypatch.setattr(
        sweeps, "split_merge", moves.split_merge.__wrapped__
    )
    monkeypatch.setattr(moves, "_deal", tampered)
    options = dict(moves="split-merge", init="one", warmup=5, n_jobs=1)
    model = npb.Mixture(npb.CRP(1), npb.NormalNormal(0, 0.1, 1))
    if share_of_log_q == 1:
        assert_exact(model, TEN[:8, 0], 40, 16, **options)
    else:
        with pytest.raises(AssertionError, match="not the posterior"):
            assert_exact(model, TEN[:8, 0], 40, 16, **options)


@pytest.mark.parametrize("kind", ["split-merge", "both"])
def test_large_blocks_follow_the_prior_when_data_are_mute(kind):
    model = npb.Mixture(npb.CRP(1), npb.NormalNormal(0, 1e-12, 1))
    post = npb.sample_posterior(
        model, np.zeros(150), 800, 12, moves=kind, rng=0
    )
    for values, exact in [
        (post.trace["num_clusters"], model.crp.expected_num_clusters(150)),
        (np.mean(post.labels == 0, axis=2), 151 / 300),
    ]:
        means = values.mean(axis=1)
        assert abs(means.mean() - exact) < 5 * stats.sem(means)


@both_families
@pytest.mark.parametrize("prior", [(2, 1), (0.3, 0.5)])
def test_learned_alpha_matches_quadrature(family, prior):
    X, (shape, rate) = TEN[:7, :2], prior
    # Even steps in log alpha, which bring one more factor of alpha.
    grid = np.exp(np.linspace(-100, 6, 4000))
    log_terms = stats.gamma.logpdf(grid, shape, scale=1 / rate)
    log_terms += special.gammaln(grid) - special.gammaln(grid + 7)
    factors = np.exp(log_terms + np.arange(1, 9)[:, None] * np.log(grid))
    states = np.array(list(npb.all_partitions(7)))
    counts = states.max(axis=1) + 1
    at_one = npb.exact_posterior(npb.Mixture(npb.CRP(1), family), X)
    chances = np.array([at_one.probability(z) for z in states])
    joint = chances[:, None] * factors[counts]
    joint /= joint.sum()

    model = npb.Mixture(npb.CRP(5), family)
    post = npb.sample_posterior(
        model, X, 2000, 24, alpha_prior=prior, rng=0
    )
    pairs = states[:, :, None] == states[:, None, :]
    assert_matches(
        post,
        np.bincount(counts, joint.sum(axis=1)),
        np.tensordot(joint.sum(axis=1), pairs, 1).clip(max=1),
    )
    means = post.trace["alpha"].mean(axis=1)
    assert abs(means.mean() - joint.sum(0) @ grid) < 5 * stats.sem(means)


def test_galaxies_reference():
    family = npb.NormalInverseWishart(mean=20, kappa=0.01, df=4, scale=2)
    X = npb.datasets.galaxies() / 1000
    post = npb.sample_posterior(
        npb.Mixture(npb.CRP(1), family), X, 5000, rng=0
    )
    count = post.summary()["num_clusters"]
    assert count["mean"] == pytest.approx(7.4, abs=0.15)
    assert count["sd"] == pytest.approx(1.5, abs=0.1)
    assert count["ess"] > 3000


@pytest.mark.parametrize(
    "init", ["auto", "one", "singletons", list("abab")]
)
def test_every_start_matches_enumeration(init):
    assert_exact(MODEL, T, init=init)


@both_families
def test_ties_and_a_far_outlier(family):
    model = npb.Mixture(npb.CRP(1), family)
    assert_exact(model, [2, 2, 2])
    for outlier in (1e9, -1e9):
        assert_exact(model, [*T, outlier], init="one")


@both_families
@pytest.mark.parametrize("alpha", [1e6, 1e300])
def test_huge_alpha_gives_singletons(family, alpha):
    model = npb.Mixture(npb.CRP(alpha), family)
    post = npb.sample_posterior(model, T, init="one", rng=0)
    assert post.point_estimate().tolist() == [0, 1, 2, 3]


def test_tiny_alpha():
    assert_exact(npb.Mixture(npb.CRP(1e-6), NORMAL), T)


@pytest.mark.parametrize("prior", [None, (1e-3, 1e-3)])
def test_one_point(prior):
    post = npb.sample_posterior(MODEL, [1.0], alpha_prior=prior, rng=0)
    assert post.num_clusters_pmf.tolist() == [0, 1]
    assert post.point_estimate().tolist() == [0]
    assert post.uncertainty().tolist() == [0]
    assert "nan" not in repr(post)


def test_learned_alpha_may_be_tiny():
    post = npb.sample_posterior(
        MODEL, [0, 0.1], alpha_prior=(1e-3, 1), rng=0
    )
    assert 0 < np.median(post.trace["alpha"]) < 1e-100
    assert np.isfinite(post.trace["log_joint"]).all()
    assert np.isfinite([post.density([0]), *post.density_band([0])]).all()


@both_families
def test_trace_belongs_to_the_labels(family):
    post = npb.sample_posterior(
        npb.Mixture(npb.CRP(1), family),
        TEN,
        alpha_prior=(2, 1),
        max_megabytes=0.002,
        rng=0,
    )
    assert post.labels.nbytes <= 2000 and post.labels.dtype == np.int8
    assert post.trace["alpha"].shape == (4, 1000)
    assert post.labels.shape == (4, 50, 10) and post.thin == 20
    for kept, z in enumerate(post.labels[3]):
        draw = {k: v[3, kept * post.thin] for k, v in post.trace.items()}
        model = npb.Mixture(npb.CRP(draw["alpha"]), family)
        assert np.array_equal(z, npb.as_labels(z))
        assert draw["num_clusters"] == z.max() + 1
        assert draw["log_joint"] == pytest.approx(model.log_joint(TEN, z))


@short_run
@pytest.mark.parametrize("init", ["auto", "one"])
def test_hundreds_of_clusters(init):
    X, truth = grid_of_blobs(18, 4)
    model = npb.Mixture(npb.CRP(1), npb.NormalNormal(170, 1e4, 1))
    post = npb.sample_posterior(
        model, X, 20, 2, warmup=30, init=init, rng=0
    )
    assert post.labels.dtype == np.int16
    assert np.array_equal(post.point_estimate(), truth)


@short_run
@pytest.mark.parametrize("dim", [2, 16])
def test_every_chain_finds_the_blobs(dim):
    rng = np.random.default_rng(1)
    truth = rng.integers(10, size=3000)
    angles = 2 * np.pi * truth[:, None] / 10 + np.arange(dim) * np.pi / 2
    X = 25 / np.sqrt(dim) * np.cos(angles) + rng.normal(size=(3000, dim))
    for family in (
        npb.NormalNormal(0, X.var(), 1),
        npb.NormalInverseWishart.from_data(X),
    ):
        model = npb.Mixture(npb.CRP(1), family)
        post = npb.sample_posterior(model, X, 1, 3, warmup=50, rng=0)
        for z in post.labels[:, 0]:
            assert adjusted_rand_score(truth, z) > 0.95


def test_starts_lie_on_both_sides_of_the_optimum():
    X, _ = grid_of_blobs(3, 30)
    model = npb.Mixture(npb.CRP(1), npb.NormalNormal(20, 400, 1))
    rng = np.random.default_rng(0)
    best, coarse, fine = (
        len(set(parallel_chains.dispersed_start(model.prepare(X), c, rng)))
        for c in range(3)
    )
    assert coarse < best == 9 < fine


def test_stuck_chains_warn_and_split_merge_frees_them():
    X = np.random.default_rng(0).normal(size=(100, 20))
    X[:50] += 1.2
    model = npb.Mixture(npb.CRP(1), npb.NormalNormal(0, 25, 1))
    with pytest.warns(ConvergenceWarning, match="R-hat"):
        npb.sample_posterior(model, X, 200, moves="gibbs", rng=0)
    post = npb.sample_posterior(model, X, rng=0)
    assert post.num_clusters_pmf[2] > 0.99


def test_diagnostics_in_special_cases():
    assert r_hat(np.ones((4, 100))) == 1
    assert effective_size(np.ones((4, 100))) == 400
    assert r_hat(np.repeat([[1], [2]], 100, axis=1)) == np.inf
    assert r_hat(np.arange(100.0)[None]) > 1.5
    assert r_hat(np.tile([1, 2], (4, 50))) < 1.01
    assert np.isnan(r_hat(np.eye(3)))


@pytest.mark.parametrize("seed", range(10))
def test_r_hat_matches_arviz(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(
        rng.random((3, 1)), 1 + rng.random((3, 1)), (3, 200)
    )
    for draws in values, values.round(), (9 * values[:, 1:]).round():
        assert r_hat(draws) == pytest.approx(array_stats.rhat(draws), 1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_one_chain_is_judged_by_its_two_halves(seed):
    halves = np.random.default_rng(seed).normal(
        [[0], [0.55]], size=(2, 500)
    )
    plain = array_stats.rhat(halves, method="identity")
    assert r_hat(halves.reshape(1, -1)) == pytest.approx(plain, abs=0.005)


def run(**options):
    options = {"alpha_prior": (2, 1), "rng": 7} | options
    return npb.sample_posterior(MODEL, TEN, **options)


def assert_same(post, other):
    assert np.array_equal(post.labels, other.labels)
    for name, values in post.trace.items():
        assert np.array_equal(values, other.trace[name])


def test_rounding_error_is_not_a_disagreement():
    """Chains rest in one partition, whose score each rounds its own way."""
    values = -1400 + 1e-12 * np.arange(4)[:, None] * np.ones(1000)
    values[:, 100::250] -= 9
    assert r_hat(values) < 1.01 and effective_size(values) > 3000
    assert r_hat(values + 1e-3 * np.arange(4)[:, None]) > 2


def test_the_seed_alone_decides_the_draws():
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    seed = np.random.SeedSequence(7)
    post = run(n_jobs=1)
    assert_same(post, run(n_jobs=3, moves=["gibbs", "split-merge"]))
    assert_same(post, run(rng=np.random.default_rng(7)))
    assert_same(run(rng=seed), run(rng=seed))
    assert_same(post, pickle.loads(pickle.dumps(post)))
    assert not np.array_equal(post.labels, run(rng=8).labels)
    assert not np.array_equal(post.labels[0], post.labels[1])
    assert before == pickle.dumps(np.random.get_state())  # noqa: NPY002


def test_a_dask_cluster_gives_the_same_draws():
    from dask.distributed import Client, LocalCluster, get_task_stream

    expected = run()
    cluster = LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False},
    )
    with cluster, Client(cluster), joblib.parallel_config(backend="dask"):
        with get_task_stream() as tasks:
            assert_same(expected, run())
        assert tasks.data


@pytest.fixture
def ctrl_c():
    """A shell's background job starts with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_an_interrupt_stops_every_thread(monkeypatch, ctrl_c):
    """Ctrl-C arrives at the first report of a run that would take hours."""
    report, first, ended = (
        parallel_chains._Monitor.report,
        threading.Lock(),
        [],
    )

    def interrupt(self, finished):
        if first.acquire(blocking=False):
            _thread.interrupt_main()
        report(self, finished)

    def watched(*arguments):
        try:
            sweeps.run_chain(*arguments)
        finally:
            ended.append(True)

    monkeypatch.setattr(parallel_chains._Monitor, "report", interrupt)
    monkeypatch.setattr(parallel_chains, "run_chain", watched)
    X, truth = grid_of_blobs(3, 1000)
    with pytest.raises(KeyboardInterrupt):
        npb.sample_posterior(MODEL, X, 10**7, 2, init=truth, n_jobs=2)
    for _ in range(600):
        time.sleep(0.1)
        if ended:
            return
    pytest.fail("the chains ran on")


@pytest.mark.parametrize("init", ["auto", "one"])
def test_an_interrupt_does_not_wait_for_a_sweep(monkeypatch, init):
    """The request comes after a chain's first kernel, search or not."""
    tally, late = blocks.fill_blocks, []

    def interrupt(*arguments):
        tally(*arguments)
        threads._stop.get().set()

    def watched(*arguments):
        late.append(arguments)

    monkeypatch.setattr(blocks, "fill_blocks", interrupt)
    monkeypatch.setattr(parallel_chains._Monitor, "report", watched)
    with pytest.raises(CancelledError):
        npb.sample_posterior(MODEL, TEN, init=init, n_jobs=2)
    assert not late


@short_run
def test_pauses_are_frequent_and_change_no_draw(monkeypatch):
    X, truth = grid_of_blobs(2, 40, gap=3)
    options = dict(draws=3, chains=1, warmup=0, init=truth, rng=0)
    expected, calls = npb.sample_posterior(MODEL, X, **options), []

    def plain(*arguments, advance=sweeps._advance.__wrapped__):
        calls.append(arguments)
        return advance(*arguments)

    monkeypatch.setattr(sweeps, "_advance", plain)
    monkeypatch.setattr(sweeps, "_OPERATIONS_PER_PAUSE", 1000)
    post = npb.sample_posterior(MODEL, X, **options)
    assert len(calls) > 50 and np.array_equal(post.labels, expected.labels)


@pytest.mark.parametrize(
    "config, n_jobs, workers",
    [
        ({}, None, joblib.cpu_count()),
        ({"n_jobs": 1}, None, 1),
        ({"n_jobs": 3}, None, 3),
        ({"n_jobs": 3, "backend": "threading"}, None, 3),
        ({"backend": "threading"}, None, joblib.cpu_count()),
        ({"n_jobs": 1}, 3, 3),
    ],
)
def test_joblib_sets_the_workers(monkeypatch, config, n_jobs, workers):
    asked = []

    def parallel(n_jobs, **options):
        asked.append(joblib.effective_n_jobs(n_jobs))
        return joblib.Parallel(n_jobs, **options)

    monkeypatch.setattr(parallel_chains, "Parallel", parallel)
    with joblib.parallel_config(**config):
        npb.sample_posterior(MODEL, T, 3, n_jobs=n_jobs)
    assert asked == [workers]


def test_inputs_are_neither_changed_nor_shared():
    X, init = T.copy(), np.zeros(4, dtype=np.int64)
    post = npb.sample_posterior(MODEL, X, init=init, rng=0)
    assert not init.any() and np.array_equal(X, T)
    X[:] = 0
    assert np.array_equal(post.X[:, 0], T)
    for array in (post.labels, post.X, *post.trace.values()):
        assert not array.flags.writeable


@pytest.mark.parametrize(
    "name, value",
    [
        ("model", NORMAL),
        ("X", [1, np.inf]),
        ("X", []),
        ("draws", 0),
        ("draws", 1.5),
        ("draws", 10**12),
        ("chains", 0),
        ("chains", 10**6),
        ("warmup", -1),
        ("init", "best"),
        ("init", [0, 1]),
        ("moves", "slice"),
        ("moves", []),
        ("moves", None),
        ("alpha_prior", 1),
        ("alpha_prior", (1, 0)),
        ("alpha_prior", (1, np.nan)),
        ("max_megabytes", 1e-6),
        ("n_jobs", 0),
        ("n_jobs", "all"),
    ],
)
def test_bad_arguments_are_named(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        npb.sample_posterior(**{"model": MODEL, "X": T, name: value})


def test_student_constant_at_fractional_df():
    for dim in (1, 2, 3):
        for df in (dim - 0.99, 5.5, 23.4, 24.6, 3000):
            family = npb.NormalInverseWishart(0, 0.5, df, 1)
            model = npb.Mixture(npb.CRP(1), family)
            problem = model.prepare(TEN[:1, :dim])
            x, empty = problem.points[0], problem.empty_blocks(1)[0]
            problem.scorer.refresh(empty)
            freedom = df - dim + 1
            law = stats.multivariate_t(0 * x, 3 / freedom, df=freedom)
            assert problem.scorer.log_predictive(
                empty, x, 0
            ) == pytest.approx(law.logpdf(x), rel=1e-11)
