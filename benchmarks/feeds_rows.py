"""The same rows, fed in time order and in the other ways that teams feed them.

A feed takes the labels and a generator, and returns the row numbers of each call.
"""

import numpy as np

DAY = 200


def fixed_rule(seed, n_rows=8000, n_classes=2, offset=0.0):
    """Return six normal columns, and noisy labels from a rule with an interaction."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 6))
    first = 2 * X[:, 0] - X[:, 1] + 1.5 * X[:, 2] * X[:, 3] + offset
    scores = np.column_stack([np.zeros(n_rows), first, 2 * X[:, 4], X[:, 0] - 2 * X[:, 4]])
    return X, (scores[:, :n_classes] + rng.gumbel(size=(n_rows, n_classes))).argmax(axis=1)


def whole(y, rng):
    return [np.arange(len(y))]


def sorted_but_one(y, rng):
    return [np.roll(np.argsort(y, kind="stable"), -1)]


def positives_last(y, rng):
    positives = np.flatnonzero(y == 1)
    moved = rng.choice(positives, min(300, len(positives) // 2), replace=False)
    return [np.append(np.setdiff1d(np.arange(len(y)), moved), moved)]


def days_sorted(y, rng):
    return [np.concatenate(by_class(y, rng))]


def oversampled(y, rng):
    """Append copies of the smallest class: up to the largest, and at least doubling it."""
    counts = np.bincount(y)
    n_copies = max(counts.max() - counts.min(), counts.min())
    return [
        np.append(np.arange(len(y)), rng.choice(np.flatnonzero(y == counts.argmin()), n_copies))
    ]


def oversampled_and_shuffled(y, rng):
    return [rng.permutation(oversampled(y, rng)[0])]


def exports_joined(y, rng):
    return [np.concatenate(overlapping(y, rng))]


def daily(y, rng):
    return np.array_split(np.arange(len(y)), len(y) // DAY)


def by_class(y, rng):
    return [day[y[day] == label] for day in daily(y, rng) for label in np.unique(y[day])]


def overlapping(y, rng):
    days = daily(y, rng)
    return [np.concatenate(days[max(today - 2, 0) : today + 1]) for today in range(len(days))]


def cumulative(y, rng):
    return [rng.permutation(day[-1] + 1) for day in daily(y, rng)]


FITS = {
    "`fit`, sorted by label with one row out of place": sorted_but_one,
    "`fit`, 300 of the positives moved to the end": positives_last,
    "`fit`, each day sorted by label": days_sorted,
    "`fit`, copies of the smaller class appended": oversampled,
    "`fit`, the same shuffled": oversampled_and_shuffled,
    "`fit`, overlapping exports joined": exports_joined,
}
CALLS = {
    "each day in a call for each class": by_class,
    "each night's export repeats the two days before": overlapping,
    "each night's export repeats everything, shuffled": cumulative,
}


def teach(model, X, y, calls):
    """Fit a model on the one call, or give it each of several."""
    for rows in calls:
        part = X.iloc[rows] if hasattr(X, "iloc") else X[rows]
        model.fit(part, y[rows]) if len(calls) == 1 else model.partial_fit(part, y[rows])
    return model
