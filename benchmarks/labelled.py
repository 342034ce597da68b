"""Score DPMixture on labelled sets, and write the appendix's table.

The argument is a folder of CSV files. Columns named label1, label2, ...
are reference labelings, in which 0 marks noise; the others are the data.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import train_test_split

import npbook as npb
from npbook._support import constants
from npbook.estimator import fitting

GROUPING = (
    *("CAUTION", "PER_FLATNESS", "PER_ELONGATION", "CURVE_SLACK"),
    *(
        "LEAST_DEPTH",
        "ABOVE_ROUGHNESS",
        "CRACK_TRIES",
        "ALIKE",
        "LEAST_DROP",
    ),
)
SEEDS = 5


def labelled_sets(folder: Path) -> Iterator[tuple]:
    """The name, data and labelings of each set."""
    paths = sorted(folder.glob("*.csv"))
    if not paths:
        raise SystemExit(f"{folder} holds no CSV files")
    for path in paths:
        table = pd.read_csv(path)
        labelings = table.filter(like="label")
        X = table.drop(columns=labelings.columns).to_numpy(float)
        yield path.stem, X, labelings.to_numpy().T


def agreement(labelings: np.ndarray, found: np.ndarray) -> float:
    """The adjusted Rand index off the noise, for the nearest labeling."""
    return max(
        adjusted_rand_score(truth[truth > 0], found[truth > 0])
        for truth in labelings
    )


def mixture_by_bic(X: np.ndarray) -> GaussianMixture:
    """scikit-learn's best full-covariance mixture, on a ladder of sizes."""
    best, misses = (np.inf, None), 0
    for count in np.unique(np.geomspace(1, 100, 22).round().astype(int)):
        fit = GaussianMixture(count, random_state=0).fit(X)
        misses = 0 if fit.bic(X) < best[0] else misses + 1
        best = min(best, (fit.bic(X), fit), key=lambda pair: pair[0])
        if misses == 4 or count > len(X) / 5:
            break
    return best[1]


def density_lead(X: np.ndarray) -> float:
    """Our mean log density on a held-out third, less the peer's."""
    X = X[:, X.std(axis=0) > 0]
    train, test = train_test_split(
        (X - X.mean(axis=0)) / X.std(axis=0),
        test_size=1 / 3,
        random_state=0,
    )
    # Every column is taken as a measurement, to compare like with like.
    kinds = dict.fromkeys(range(X.shape[1]), "measurement")
    ours = npb.DPMixture(kinds=kinds, random_state=0).fit(train)
    return ours.score(test) - mixture_by_bic(train).score(test)


def sensitivity(folder: Path) -> list[str]:
    """The mean score with each constant of the grouping changed."""
    sets, fitted, learn = (
        list(labelled_sets(folder)),
        {},
        fitting.learn_components,
    )

    def learn_once(task, *rest):
        """These constants do not affect the components."""
        key = task.points.tobytes()
        if key not in fitted:
            fitted[key] = learn(task, *rest)
        return fitted[key]

    def mean_score(name: str, factor: float) -> float:
        value, estimator = (
            getattr(constants, name),
            npb.DPMixture(random_state=0),
        )
        with patch.object(constants, name, factor * value):
            return np.mean(
                [agreement(z, estimator.fit_predict(X)) for _, X, z in sets]
            )

    lines = ["| Constant | Halved | Doubled |", "|---|--:|--:|"]
    with patch.object(fitting, "learn_components", learn_once):
        for name in GROUPING:
            scores = (mean_score(name, factor) for factor in (0.5, 2))
            lines.append("| `{}` | {:.3f} | {:.3f} |".format(name, *scores))
    return lines


def main(folder: Path) -> None:
    lines = [
        "| Set | Clusters | Found | Score | Density lead |",
        "|---|--:|--:|--:|--:|",
    ]
    results = []
    for name, X, labelings in labelled_sets(folder):
        fits = [npb.DPMixture(random_state=k).fit(X) for k in range(SEEDS)]
        by_seed = [agreement(labelings, fit.labels_) for fit in fits]
        score, lead = np.mean(by_seed), density_lead(X)
        results.append((lead, *by_seed))
        found = np.median([fit.n_clusters_ for fit in fits])
        counts = f"{labelings[0].max()} | {found:.0f}"
        lines.append(f"| {name} | {counts} | {score:.2f} | {lead:+.2f} |")
        print(lines[-1], flush=True)
    leads, *by_seed = np.transpose(results)
    means = np.mean(by_seed, axis=1)
    summary = (
        f"The mean score on the {len(leads)} sets is {means.mean():.3f}, "
        f"and from {means.min():.3f} to {means.max():.3f} by seed. "
        f"The density is within 0.03 nats of the peer's, or better, on "
        f"{np.sum(leads > -0.03)} of them, and the median lead is "
        f"{np.median(leads):+.2f}."
    )
    print(summary)
    text = "\n".join([summary, "", *lines, "", *sensitivity(folder), ""])
    Path(__file__).with_suffix(".md").write_text(text, "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
