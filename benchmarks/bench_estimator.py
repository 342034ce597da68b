"""DPMixture, beside scikit-learn's variational mixture."""

from collections.abc import Callable
from functools import partial

import numpy as np
from harness import Case, blobs, by_size, variational_mixture

import npbook as npb

Call = Callable[[], object]


def ours(n: int, dim: int, count: int, gap: float) -> Call:
    X, _ = blobs(n, dim, count, gap)

    def call() -> None:
        if npb.DPMixture(random_state=0).fit(X).n_clusters_ != count:
            raise RuntimeError("DPMixture has not found the blobs")

    return call


def peer(n: int, dim: int, count: int, gap: float) -> Call:
    X, _ = blobs(n, dim, count, gap)
    return variational_mixture(X, n_components=max(30, 2 * count))


def fit_case(
    n: int, dim: int, count: int = 10, gap: float = 8, rival: bool = True
) -> Case:
    kind = "blobs" if gap > 4 else "overlapping blobs"
    return Case(
        "DPMixture.fit",
        f"{n:,} points, d = {dim}, {count} {kind}",
        partial(ours, n, dim, count, gap),
        "scikit-learn",
        partial(peer, n, dim, count, gap) if rival else None,
    )


def skewed_cloud(is_ours: bool, n: int) -> Call:
    X = np.random.default_rng(0).exponential(size=(n, 5))
    if is_ours:
        return partial(npb.DPMixture(random_state=0).fit, X)
    return variational_mixture(X, n_components=30)


def use(method: str, n: int, is_ours: bool) -> Call:
    X, _ = blobs(n + 2000, 4)
    if is_ours:
        fitted = npb.DPMixture(random_state=0).fit(X[:2000])
    else:
        fitted = variational_mixture(X[:2000], n_components=30)()
    return partial(
        getattr(fitted, method), n if method == "sample" else X[2000:]
    )


CASES = [
    fit_case(200, 2, count=3),
    *(fit_case(n, 2) for n in (1000, 10**4, 10**5)),
    fit_case(10**6, 2, rival=False),
    fit_case(10**4, 16),
    fit_case(10**5, 16, rival=False),
    fit_case(20_000, 3, gap=3.5),
    fit_case(10_000, 5, count=100),
    fit_case(5000, 40, count=6),
    *by_size(
        "DPMixture.fit",
        "points, d = 5, one skewed cloud",
        (1000, 10_000, 100_000),
        partial(skewed_cloud, True),
        "scikit-learn",
        partial(skewed_cloud, False),
    ),
    *(
        Case(
            f"DPMixture.{method}",
            f"{n:,} points, d = 4",
            partial(use, method, n, True),
            "scikit-learn",
            partial(use, method, n, False),
        )
        for method in (
            "predict",
            "predict_proba",
            "score_samples",
            "sample",
        )
        for n in (100, 100_000, 1_000_000)
    ),
]
