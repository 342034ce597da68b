"""partial_fit."""

import pickle
from unittest.mock import Mock

import numpy as np
import pytest
from planted import SEEDS, blobs, mixed
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score as ari

import npbook as npb
from npbook.estimator import streams


def streamed(table, size, estimator=None, watched=False):
    estimator = estimator or npb.DPMixture(random_state=0)
    for at in range(0, len(table), size):
        estimator.partial_fit(table[at : at + size])
        assert not watched or estimator.n_clusters_
    return estimator


@pytest.mark.parametrize(
    ("n", "size", "order", "watched"),
    [
        (200, 1, "shuffled", False),
        (200, 1, "shuffled", True),
        (3000, 100, "cluster", False),
        (3000, 100, "cluster", True),
        (60_000, 2000, "shuffled", False),
        (60_000, 2000, "shuffled", True),
        (60_000, 7000, "cluster", False),
        (60_000, 7000, "column", False),
    ],
)
@pytest.mark.parametrize("seed", SEEDS)
def test_any_order_gives_the_clusters_of_fit(n, size, order, watched, seed):
    X, truth = blobs(n, seed)
    keys = {"shuffled": np.arange(n), "cluster": truth, "column": X[:, 0]}
    rows = X[keys[order].argsort(kind="stable")]
    stream = streamed(rows, size, watched=watched)
    whole = npb.DPMixture(random_state=0).fit(X)
    assert ari(stream.predict(X), whole.labels_) > 0.98
    assert stream.describe().sizes.sum() == pytest.approx(n, rel=0.05)


@pytest.mark.parametrize("seed", SEEDS)
def test_sorted_mixed_rows_bring_new_categories_and_keep_labels(seed):
    frame, truth = mixed(2000, seed)
    stream = npb.DPMixture(random_state=0)
    for k in range(4):
        stream.partial_fit(frame[truth == k])
        assert np.mean(stream.labels_ == k) > 0.99
        seen = truth <= k
        assert np.mean(stream.predict(frame[seen]) == truth[seen]) > 0.99
    assert stream.kinds_ == npb.DPMixture().fit(frame).kinds_
    assert {*stream.sample(200)[0]["pet"]} == {"cat", "dog", "eel", "fox"}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_small_late_cluster_is_found_and_kept(seed):
    X, _ = blobs(400_000, seed)
    stream = streamed(X[:200_000], 100_000)
    before, size = stream.predict(X[:1000]), len(pickle.dumps(stream))
    late = np.random.default_rng(seed).normal(40, 1, (30, 3))
    stream.partial_fit(np.vstack([X[:1000], late]))
    assert stream.n_clusters_ == 5 and (stream.labels_[1000:] == 4).all()
    streamed(X[200_000:], 100_000, stream)
    assert np.array_equal(stream.predict(X[:1000]), before)
    assert (stream.predict(late) == 4).all()
    assert len(pickle.dumps(stream)) < 1.2 * size


@pytest.mark.parametrize("seed", SEEDS)
def test_curved_clusters_in_noise(seed):
    X, truth = make_moons(60_000, noise=0.06, random_state=seed)
    X[::10] = np.random.default_rng(seed).uniform(-2, 3, (6000, 2))
    real = np.arange(len(X)) % 10 > 0
    stream = streamed(X, 30_000)
    assert ari(stream.predict(X[real]), truth[real]) > 0.98


@pytest.mark.parametrize("seed", SEEDS)
def test_a_merger_leaves_the_other_labels_alone(seed):
    rng = np.random.default_rng(seed)
    centres = np.array([[-5.0, 0], [5, 0], [0, 60]])
    stream = npb.DPMixture(random_state=0)
    stream.partial_fit(centres.repeat(60, 0) + rng.normal(size=(180, 2)))
    assert stream.predict(centres).tolist() == [0, 1, 2]
    stream.partial_fit(rng.normal(size=(5000, 2)) * [5, 1])
    a, b, c = stream.predict(centres)
    assert a == b and c == 2 and stream.n_clusters_ == 2
    assert stream.weights_[1 - a] == 0
    assert stream.transform(centres).shape == (3, 3)
    assert not stream.predict_proba(centres)[:, 1 - a].any()
    assert len(stream.get_feature_names_out()) == 3
    assert np.allclose(stream.means_[[a, c]], [[0, 0], [0, 60]], atol=0.6)
    assert np.isnan(stream.means_[1 - a]).all()
    assert np.isnan(stream.covariances_[1 - a]).all()
    described = stream.describe()
    assert described.clusters.tolist() == [a, c]
    assert np.allclose(
        described.sizes / 5180, stream.weights_[[a, c]], 0.02
    )
    assert {*stream.components_.clusters} - {-1} == {a, c}
    assert {*stream.sample(2000)[1]} == {a, 2}
    stream.partial_fit(rng.normal(-80, 1, (100, 2)))
    assert (stream.labels_ == 1 - a).all()


def test_a_count_may_turn_out_to_be_a_measurement():
    rng = np.random.default_rng(0)
    stream = npb.DPMixture(random_state=0)
    a, b = rng.geometric(1 / 3, 300) - 1, rng.random(300)
    stream.partial_fit({"a": a, "b": b})
    assert stream.kinds_["a"] == "count"
    stream.partial_fit({"b": [0.5, 0.6], "a": [1.5, -0.25]})
    assert stream.kinds_["a"] == "measurement"
    means = np.array([a.sum() + 1.25, b.sum() + 1.1]) / 302
    assert stream.weights_ @ stream.means_ == pytest.approx(means, 0.02)


def test_weights_count_across_batches():
    X, truth = blobs(600, 0, (0.5, 0.5))
    stream = npb.DPMixture(random_state=0)
    for k, weight in enumerate([1, 3]):
        batch = X[truth == k][:200]
        stream.partial_fit(batch, sample_weight=np.full(200, weight))
    assert stream.weights_ == pytest.approx([0.25, 0.75], abs=0.01)
    before = stream.means_
    stream.partial_fit(X, sample_weight=np.zeros(600))
    assert np.array_equal(stream.means_, before)
    assert np.array_equal(stream.labels_, stream.predict(X))
    with pytest.raises(ValueError, match="all zero"):
        npb.DPMixture().partial_fit(X, sample_weight=np.zeros(600))


@pytest.mark.parametrize("seed", SEEDS)
def test_only_a_steady_stream_waits_until_it_has_doubled(seed):
    X, _ = blobs(30_000, seed, d=2)
    stream = streamed(X[:20_000], 20_000)
    first, drifting = stream.components_, pickle.loads(pickle.dumps(stream))
    assert streamed(X[20_000:], 5000, stream).components_ is first
    drifting.partial_fit(X[20_000:] + 0.5)
    total = drifting.components_.statistics["size"].sum()
    assert total == pytest.approx(30_000, rel=0.05)


@pytest.mark.parametrize("seed", SEEDS)
def test_partial_fit_continues_a_fit_and_fit_starts_again(seed):
    frame, truth = mixed(1500, seed)
    estimator = npb.DPMixture(random_state=0).fit(frame[truth < 3])
    before = estimator.labels_
    estimator.partial_fit(frame[truth == 3])
    assert np.mean(estimator.labels_ == 3) > 0.99
    assert np.mean(estimator.predict(frame[truth < 3]) == before) > 0.99
    assert estimator.fit(frame[truth == 3]).n_clusters_ == 1


def test_a_stored_stream_resumes_exactly(tmp_path):
    frame, _ = mixed(30_000, 0)
    stream = streamed(frame[:21_000], 3000, npb.DPMixture())
    (tmp_path / "stream").write_bytes(pickle.dumps(stream))
    resumed = streamed(frame[21_000:], 3000, npb.load(tmp_path / "stream"))
    streamed(frame[21_000:], 3000, stream)
    assert np.array_equal(stream.means_, resumed.means_, equal_nan=True)


def test_a_refused_or_interrupted_batch_changes_nothing(monkeypatch):
    frame, _ = mixed(600, 0)
    stream = streamed(frame[:300], 300)
    before, rest = pickle.dumps(stream), frame[300:]
    for bad in (
        rest.assign(x=np.inf),
        rest.assign(x="tall"),
        rest.drop(columns="y"),
        rest[:0],
    ):
        with pytest.raises(ValueError):
            stream.partial_fit(bad)
        assert pickle.dumps(stream) == before

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(streams, "_tally", interrupt)
    with pytest.raises(KeyboardInterrupt):
        stream.predict(rest)
    with pytest.raises(KeyboardInterrupt):
        stream.partial_fit(
            rest.sample(20_000, replace=True, random_state=0)
        )
    assert pickle.dumps(stream) == before


@pytest.mark.parametrize(
    ("first", "second", "kinds"),
    [
        ([1.5, 2.5, 0.1], [1e200, -3e200, 4e200], None),
        (["$1.5", "$2.5", "$3.1"], ["€1.2", "€2.2", "€0.3"], None),
        ([None] * 3, [1e-200, 3e-200, 4e-200], None),
        ([1, 2, 3], [1, -2, 3], {"a": "count"}),
        ([f"u{i}" for i in range(12)], [i / 7 for i in range(40)], None),
        (["1", "x", "y"], ["1"] * 40, None),
        ([f"u{i}" for i in range(12)], ["v", "Total"], None),
    ],
)
def test_a_batch_that_no_fit_would_accept_never_waits(first, second, kinds):
    def table(a):
        return {"a": a, "b": np.random.default_rng(0).normal(size=len(a))}

    stream = npb.DPMixture(kinds=kinds)
    with pytest.raises(ValueError):
        stream.fit(table(first + second))
    stream.partial_fit(table(first))
    with pytest.raises(ValueError):
        stream.partial_fit(table(second))
    assert stream.describe().sizes.sum() == len(first)


def test_a_row_of_no_weight_that_can_have_no_label_is_refused_at_once():
    with pytest.raises(ValueError, match="'x'"):
        npb.DPMixture().partial_fit(
            {"a": [0.1, 0.5, 0.7, "x"]}, sample_weight=[1, 1, 1, 0]
        )


def test_kinds_that_change_are_checked_with_the_next_batch():
    X, _ = blobs(100, 0)
    kinds = {0: "measurement"}
    stream = npb.DPMixture(kinds=kinds).partial_fit(X)
    kinds[0] = "count"
    with pytest.raises(ValueError, match="count"):
        stream.partial_fit(X)
    assert stream.describe().sizes.sum() == 100


def test_a_batch_that_comes_during_an_answer_is_not_lost(monkeypatch):
    X, _ = blobs(200, 0)
    stream, search = streamed(X[:100], 100), streams.fit_sketch

    def overtaken(*arguments):  # as if by another thread
        monkeypatch.undo()
        stream.partial_fit(X[100:])
        return search(*arguments)

    monkeypatch.setattr(streams, "fit_sketch", overtaken)
    assert len(stream.labels_) == 100
    assert stream.describe().sizes.sum() == 200


def test_a_row_whose_squares_overflow_is_scored_and_described():
    X, _ = blobs(100, 0)
    stream = streamed(X, 100)
    X[0] *= 1e200
    assert stream.predict_proba(X).sum(axis=1) == pytest.approx(1)
    with np.errstate(all="ignore"):
        assert "100 rows" in repr(stream.describe(X))


def test_batches_that_wait_are_one_batch_and_one_search(monkeypatch):
    frame, _ = mixed(900, 0)
    whole = streamed(frame, 900).predict_proba(frame)
    search = Mock(wraps=streams.fit_sketch)
    monkeypatch.setattr(streams, "fit_sketch", search)
    stream = streamed(frame, 30).set_params(alpha=50, clusters="components")
    assert np.array_equal(stream.predict_proba(frame), whole)
    assert np.array_equal(stream.labels_, whole[-30:].argmax(axis=1))
    assert search.call_count == 1


@pytest.mark.parametrize("seed", SEEDS)
def test_rows_that_wait_are_few_and_lose_no_rare_cluster(seed):
    X, truth = blobs(150_000, seed)
    X[50_000:50_030] = np.random.default_rng(seed).normal(40, 1, (30, 3))
    truth[50_000:50_030] = 4
    stream = streamed(X, 5000)
    # The columns, a weight and a number of copies, of 8 bytes each.
    assert len(pickle.dumps(stream)) < 41_000 * (X.shape[1] + 2) * 8
    labels = stream.predict(X)
    assert ari(labels, truth) > 0.98
    assert np.array_equal(labels == labels[50_000], truth == 4)


def test_a_stream_keeps_no_view_of_a_batch():
    X, _ = blobs(400, 0)
    buffer, stream = X[:200].copy(), npb.DPMixture(random_state=0)
    stream.partial_fit(buffer)
    buffer[:] = X[200:]
    stream.partial_fit(buffer)
    assert np.array_equal(stream.means_, streamed(X, 200).means_)
