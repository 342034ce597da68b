"""DPMixture on mixed tables, with weights, and on streams."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from harness import (
    Call,
    blobs,
    by_size,
    latent_classes,
    variational_mixture,
)
from sklearn.cluster import Birch
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from tables import simulated

import npbook as npb

CLUSTERS, FITTED, BATCHES = 8, 2000, 20


def fit(table: Any, **options: Any) -> npb.DPMixture:
    return npb.DPMixture(random_state=0).fit(table, **options)


def coded(table: pd.DataFrame) -> tuple[np.ndarray, int]:
    """The text as codes, then the numbers; and the columns of text."""
    words = table.select_dtypes(exclude="number")
    codes = words.apply(lambda x: pd.factorize(x, sort=True)[0])
    numbers = table.select_dtypes("number")
    return np.hstack([codes.where(codes >= 0), numbers]), words.shape[1]


def fit_mixed(n: int) -> Call:
    table = simulated(n)[0]

    def call() -> None:
        if fit(table).n_clusters_ != CLUSTERS:
            raise RuntimeError("DPMixture has not found the clusters")

    return call


def fit_stepmix(n: int) -> Call:
    return latent_classes(*coded(simulated(n)[0]), CLUSTERS)


def use(method: str, n: int) -> Call:
    table = simulated(FITTED + n)[0]
    return partial(getattr(fit(table[:FITTED]), method), table[FITTED:])


def stepmix_answer(method: str, n: int) -> Call:
    """Coding the text is part of the job, as it is of ours."""
    table = simulated(FITTED + n)[0]
    fitted = latent_classes(*coded(table[:FITTED]), CLUSTERS)()
    return lambda: getattr(fitted, method)(coded(table[FITTED:])[0])


def iterative_imputer(n: int) -> Call:
    table = simulated(FITTED + n)[0]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it stops before it converges
        fitted = IterativeImputer().fit(coded(table[:FITTED])[0])
    return lambda: fitted.transform(coded(table[FITTED:])[0])


def group_by(n: int) -> Call:
    """Labels for new rows, then means, spreads, gaps and levels."""
    table = simulated(FITTED + n)[0][FITTED:]
    predict = stepmix_answer("predict", n)

    def call() -> object:
        labels = predict()
        numbers = table.select_dtypes("number").groupby(labels)
        words = table.select_dtypes(exclude="number")
        levels = [words[x].groupby(labels).value_counts() for x in words]
        return numbers.agg(["mean", "std", "count"]), levels

    return call


def weighted(n: int) -> tuple[np.ndarray, np.ndarray]:
    return blobs(n, 4)[0], np.random.default_rng(0).integers(4, size=n)


def fit_weighted(n: int) -> Call:
    X, weights = weighted(n)
    return partial(fit, X, sample_weight=weights)


def fit_copies(n: int) -> Call:
    return variational_mixture(np.repeat(*weighted(n), 0), n_components=30)


def stream(is_ours: bool, n: int) -> Call:
    batches = np.split(blobs(BATCHES * n, 4)[0], BATCHES)

    def call() -> None:
        estimator = (
            npb.DPMixture(random_state=0)
            if is_ours
            else Birch(threshold=2, n_clusters=10)
        )
        for batch in batches:
            estimator.partial_fit(batch)
        estimator.predict(batches[-1])  # no work may be left for later

    return call


MIXED, NEW = "mixed rows", (100, 10_000, 100_000)
PEERS = {
    "predict": ("StepMix", partial(stepmix_answer, "predict")),
    "transform": ("StepMix", partial(stepmix_answer, "predict_proba")),
    "impute": ("IterativeImputer", iterative_imputer),
    "describe": ("StepMix and pandas", group_by),
    "outlier_proba": (),
}
CASES = [
    *by_size(
        "DPMixture.fit",
        MIXED,
        (300, 10_000, 100_000),
        fit_mixed,
        "StepMix",
        fit_stepmix,
    ),
    *(
        case
        for name, peer in PEERS.items()
        for case in by_size(
            f"DPMixture.{name}", MIXED, NEW, partial(use, name), *peer
        )
    ),
    *by_size(
        "DPMixture.fit, weights",
        "points, d = 4",
        (500, 5000, 50_000),
        fit_weighted,
        "scikit-learn",
        fit_copies,
    ),
    *by_size(
        "DPMixture.partial_fit",
        f"points in each of {BATCHES} batches",
        (100, 1000, 10_000),
        partial(stream, True),
        "Birch",
        partial(stream, False),
    ),
]
