"""HDPTopics, against enumeration and planted topics."""

import pickle
from itertools import product

import numba
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.special import digamma, gammaln
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import npbook as npb
from npbook.hierarchical import topic_merges, topic_sweeps
from npbook.hierarchical.corpus import as_counts, make_corpus

SEEDS = range(10)


def planted(rng, count=8, documents=300, length=60, alpha=2.0, zeta=0.05):
    """Counts, more counts of the same documents, shares and topics."""
    topics = rng.dirichlet(np.full(300, zeta), count)
    shares = rng.dirichlet(np.full(count, alpha / count), documents)
    X, more = (rng.multinomial(length, shares @ topics) for _ in range(2))
    return X, more, shares, topics


def make_state(corpus, topics, masses, zeta):
    counts = np.zeros((corpus.vocabulary, len(masses)), dtype=np.int32)
    np.add.at(counts, (corpus.words, topics), 1)
    return topic_sweeps.TopicState(
        np.array(topics, dtype=np.uint32),
        counts,
        counts.sum(axis=0, dtype=np.int64),
        np.array(masses, dtype=np.float32),
        np.float32(zeta),
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_updates_match_enumeration(seed):
    rng, zeta = np.random.default_rng(seed), 0.4
    corpus = make_corpus(as_counts([[2, 0, 1], [0, 0, 1]]), rng)
    # Far apart, so that the search takes steps of every length.
    live, masses = [3, 70, 143], np.zeros(144)
    masses[live] = 0.9, 0.5, 1.4
    log_p = {}
    for z in product(live, repeat=4):
        counts = make_state(corpus, z, masses, zeta).counts[:, live]
        used = np.array(
            [[d.count(k) for k in live] for d in (z[:3], z[3:])]
        )
        log_p[z] = gammaln(used + masses[live]).sum()
        log_p[z] += gammaln(counts + zeta).sum()
        log_p[z] -= gammaln(counts.sum(axis=0) + 3 * zeta).sum()
    state = make_state(corpus, [3] * 4, masses, zeta)
    found = dict.fromkeys(log_p, 0)
    # Six sweeps are enough to forget the last draw.
    for sweeps in rng.random((2500, 6, 4), np.float32):
        for levels, side in product(sweeps, range(2)):
            topic_sweeps._update_runs(corpus, state, side, levels)
        found[tuple(state.topics.tolist())] += 1
    p = np.exp([*log_p.values()])
    assert stats.chisquare([*found.values()], 2500 * p / p.sum())[1] > 1e-4


@pytest.mark.parametrize("seed", SEEDS)
def test_a_sweep_keeps_the_counts_true(seed):
    rng = np.random.default_rng(seed)
    corpus = make_corpus(as_counts(rng.poisson(0.2, (40, 9))), rng)
    start = rng.integers(16, size=len(corpus.words))
    state = make_state(corpus, start, np.full(16, 0.1), 0.1)
    topic_sweeps.sweep(corpus, state, rng)
    again = make_state(corpus, state.topics, state.masses, 0.1)
    assert (state.topics != start).mean() > 0.5
    assert (state.counts == again.counts).all()
    assert (state.sizes == again.sizes).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_tables_have_the_means_of_their_restaurants(seed):
    rng = np.random.default_rng(seed)
    X, masses = rng.poisson(4, (5, 6)), rng.uniform(0.2, 3, 8)
    corpus = make_corpus(as_counts(X), rng)
    state = make_state(corpus, rng.integers(8, size=X.sum()), masses, 0.7)
    used = np.zeros((5, 8))
    np.add.at(used, (np.repeat(range(5), X.sum(axis=1)), state.topics), 1)
    of_topics = masses * (digamma(masses + used) - digamma(masses))
    of_words = 0.7 * (digamma(0.7 + state.counts) - digamma(0.7))
    draws = [
        [
            *topic_sweeps.topic_tables(corpus, state, rng),
            topic_sweeps.word_tables(state, rng),
        ]
        for _ in range(400)
    ]
    errors = np.mean(draws, 0) - [*of_topics.sum(axis=0), of_words.sum()]
    assert (np.abs(errors) < 4.5 * stats.sem(draws)).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_topics_partner_overlaps_it_most(seed):
    rng = np.random.default_rng(seed)
    corpus = make_corpus(as_counts(rng.poisson(2, (9, 30))), rng)
    topics = rng.integers(16, size=len(corpus.words))
    state = make_state(corpus, topics, np.ones(16), 0.1)
    roots = np.sqrt(state.counts / state.sizes)
    overlaps = roots.T @ roots - np.eye(16)
    found = overlaps[range(16), topic_merges._nearest(state)]
    assert np.allclose(found, overlaps.max(axis=1))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_merges_gain_is_the_change_in_held_out_probability(seed):
    rng = np.random.default_rng(seed)
    X, more = rng.poisson(1, (2, 6, 10))
    seen, held_out = (make_corpus(as_counts(x), rng) for x in (X, more))
    topics, masses = rng.integers(8, size=X.sum()), rng.random(8)

    def log_probability(targets):
        state = make_state(seen, targets[topics], masses, 0.3)
        used = np.tile(np.bincount(targets, masses, 8), (6, 1))
        np.add.at(
            used, (np.repeat(range(6), X.sum(axis=1)), state.topics), 1
        )
        chances = used @ ((state.counts + 0.3) / (state.sizes + 3)).T
        return (more * np.log(chances)).sum()

    same, partners = np.arange(8), np.roll(np.arange(8), 3)
    merged = [
        log_probability(np.where(same == k, partners, same)) for k in same
    ]
    state = make_state(seen, topics, masses, 0.3)
    gains = topic_merges._gains(seen, held_out, state, partners)
    assert np.allclose(gains, merged - log_probability(same), atol=1e-3)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "kind",
    [{}, {"count": 20, "documents": 2000, "length": 12, "alpha": 1.0}],
    ids=["long", "short"],
)
def test_planted_topics_and_priors_are_found(kind, seed):
    X, more, shares, topics = planted(np.random.default_rng(seed), **kind)
    fit = npb.HDPTopics(random_state=seed).fit(sparse.csr_array(X))
    overlap = np.sqrt(topics) @ np.sqrt(fit.components_.T)
    assert overlap.max(axis=1).min() > 0.9
    assert len(topics) <= fit.n_components_ <= len(topics) + 3
    assert fit.alpha_ == pytest.approx(kind.get("alpha", 2), rel=0.25)
    assert fit.topic_word_prior_ == pytest.approx(0.05, rel=0.25)
    found = fit.transform(X)[:, overlap.argmax(axis=1)]
    assert np.corrcoef(found.ravel(), shares.ravel())[0, 1] > 0.9


@pytest.mark.parametrize("seed", SEEDS)
def test_documents_that_are_all_alike_have_few_topics(seed):
    rng = np.random.default_rng(seed)
    law = rng.dirichlet(np.ones(40))
    X, more = rng.multinomial(50, law, (2, 200))
    fit = npb.HDPTopics(random_state=seed).fit(X)
    # Topics that every document blends alike cannot be told from one.
    assert fit.n_components_ <= 4
    best = np.exp(-np.average(np.log(law), weights=more.sum(axis=0)))
    assert fit.perplexity(X, more) < 1.01 * best


@pytest.fixture(scope="module")
def fitted():
    X, more, _, _ = planted(np.random.default_rng(0))
    return npb.HDPTopics(random_state=0).fit(X), X, more


def test_perplexity_is_that_of_the_shares_and_topics(fitted):
    fit, X, more = fitted
    chances = fit.transform(X) @ fit.components_
    assert np.allclose(chances.sum(axis=1), 1)
    expected = np.exp(-(more * np.log(chances)).sum() / more.sum())
    assert fit.perplexity(X, sparse.coo_array(more)) == pytest.approx(
        expected
    )
    with pytest.raises(ValueError, match="held_out has 5 documents"):
        fit.perplexity(X, more[:5])
    with pytest.raises(ValueError, match="held_out has no words"):
        fit.perplexity(X, 0 * more)


def test_shares_of_no_word_and_one_word_are_exact(fitted):
    fit, X, _ = fitted
    word = X.sum(axis=0).argmax()
    none, one = fit.transform(np.outer([0, 1], np.arange(300) == word))
    chances = fit.weights_ * fit.components_[:, word]
    used = fit.alpha_ * fit.weights_ + chances / chances.sum()
    assert np.allclose(none, fit.weights_)
    assert np.allclose(one, used / (fit.alpha_ + 1))


def test_a_seed_fixes_the_topics_on_any_number_of_cores(monkeypatch):
    # Large enough that the work is really shared.
    X = planted(np.random.default_rng(0), length=300)[0]
    fits = []
    for threads in (1, 2, 5):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        fit = npb.HDPTopics(max_iter=64, random_state=1)
        fits.append(fit.fit_transform(X))
    assert np.array_equal(fits[0], fits[1])
    assert np.array_equal(fits[0], fits[2])


def test_every_form_of_the_counts_gives_the_same_topics(fitted):
    fit, X, _ = fitted
    rows, columns = (np.repeat(at, X[X > 0])[::-1] for at in X.nonzero())
    repeated = sparse.coo_matrix(
        (np.ones(X.sum()), (rows, columns)), X.shape
    )
    for form in repeated, X.astype(np.float32), pd.DataFrame(X):
        again = npb.HDPTopics(random_state=0).fit(form)
        assert np.array_equal(again.components_, fit.components_)
    assert repeated.nnz == X.sum()  # the caller's matrix is as it was
    stored = pickle.loads(pickle.dumps(fit))
    assert np.array_equal(stored.transform(X), fit.transform(X))


def test_top_words_in_a_pipeline():
    texts = ["oak oak oak ash ash elm", "cod cod cod eel eel ray"] * 20
    pipeline = make_pipeline(
        CountVectorizer(), npb.HDPTopics(random_state=0)
    )
    counter, fit = pipeline.fit(texts)
    words = fit.top_words(counter.get_feature_names_out(), n=3)
    assert sorted(words) == [["cod", "eel", "ray"], ["oak", "ash", "elm"]]
    assert sorted(fit.top_words(n=1)) == [[1], [4]]
    with pytest.raises(ValueError, match="vocabulary must be a sequence"):
        fit.top_words(counter.vocabulary_)
    frame = pd.DataFrame([[5, 1]], columns=["oak", "ash"])
    assert fit.fit(frame).top_words()[0] == ["oak", "ash"]


@pytest.mark.parametrize(
    "X", [[[1]], [[0, 0], [0, 1]], [[40]] * 3, [[10_000, 1]], np.eye(30)]
)
@pytest.mark.parametrize("sweeps", [1, 300])
def test_degenerate_corpora(X, sweeps):
    for seed in SEEDS:
        fit = npb.HDPTopics(max_iter=sweeps, random_state=seed)
        assert np.allclose(fit.fit_transform(X).sum(axis=1), 1)
        assert np.allclose(fit.components_.sum(axis=1), 1)


def test_fractions_are_rounded_without_bias():
    X, rng = np.full((1000, 2), [0.3, 2.5]), np.random.default_rng(0)
    words = np.bincount(make_corpus(as_counts(X), rng).words)
    assert np.allclose(words, [300, 2500], rtol=0, atol=5 * np.sqrt(250))
    with pytest.warns(DataConversionWarning, match="not tf-idf"):
        npb.HDPTopics(max_iter=1).fit(X)


@pytest.mark.parametrize("form", [np.array, sparse.csc_array])
@pytest.mark.parametrize(
    "X, message",
    [
        ([[1, 2], [0, -1]], "X must hold counts.* row 1, column 1"),
        ([[1, np.nan], [0, 1]], "NaN.* row 0, column 1"),
        ([[1, 2], [np.inf, 1]], "inf.* row 1, column 0"),
        ([[0, 0]], "X has no words"),
        ([[1j, 0]], "Complex data"),
        ([[1e9, 0]], "number of words is limited"),
        (np.ones((1, 10**6)), "vocabulary times the number of topics"),
    ],
)
def test_bad_counts_are_named_and_spoil_nothing(X, message, form):
    fit = npb.HDPTopics(max_iter=1)
    with pytest.raises(ValueError, match=message):
        fit.fit(form(X))
    with pytest.raises(NotFittedError):
        fit.transform([[1, 2]])
    before = fit.fit_transform([[1, 2, 3]])
    with pytest.raises(ValueError, match=message):
        fit.fit(form(X))
    assert np.array_equal(fit.transform([[1, 2, 3]]), before)


def test_text_is_refused():
    with pytest.raises(ValueError, match="CountVectorizer"):
        npb.HDPTopics().fit(["a document", "another"])
    with pytest.raises(ValueError, match="text at row 0, column 'b'"):
        npb.HDPTopics().fit(pd.DataFrame({"a": [1], "b": ["one"]}))


@pytest.mark.parametrize("name", ["max_iter", "initial_topics"])
@pytest.mark.parametrize("value", [0, 2.5, None])
def test_bad_options_are_named(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        npb.HDPTopics(**{name: value}).fit([[1]])


@pytest.mark.filterwarnings("ignore:X has counts that are not whole")
@estimator_checks.parametrize_with_checks([npb.HDPTopics()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X has counts that are not whole")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_set_output_transform,
    ],
)
def test_scikit_learn_checks_of_names(check):
    check("HDPTopics", npb.HDPTopics(max_iter=5))
