"""The same table written cleanly and messily, under a fixed rule.

Each function takes a seed and returns `(clean_X, messy_X, y)`. The first `N_LEARNT` rows are for
learning, and the rest for scoring.
"""

import numpy as np
import pandas as pd

N_ROWS, N_LEARNT = 8000, 6000


def numbers(seed):
    """Return a generator, and five columns of standard normal numbers."""
    rng = np.random.default_rng(seed)
    return rng, pd.DataFrame(rng.normal(size=(N_ROWS, 5)), columns=list("abcde"))


def labels(rng, log_odds):
    return np.asarray(log_odds + rng.logistic(size=N_ROWS) > 0).astype(int)


def offset_columns(seed):
    rng, X = numbers(seed)
    return X, X.assign(a=X.a + 1.7e9, b=X.b + 1.7e9), labels(rng, 3 * X.a * X.b + X.c)


def offset_ids(seed):
    rng, X = numbers(seed)
    X["id"] = rng.integers(40, size=N_ROWS)
    y = labels(rng, rng.normal(0, 2, 40)[X.id] + X.a)
    return X, X.assign(id=X.id + 10**8), y


def numbers_as_text(seed):
    rng, X = numbers(seed)
    X = X.assign(b=(50 + 10 * X.b).round(2), c=(40 + 12 * X.c).round().astype(int))
    y = labels(rng, 1.5 * X.a + (X.b - 50) / 10 - (X.c - 40) / 12 + X.a * X.d)
    return X, X.astype(str), y


def dates_as_text(seed):
    rng, X = numbers(seed)
    seconds = pd.Series(rng.integers(2 * 365 * 86_400, size=N_ROWS))
    time = X["time"] = pd.Timestamp("2023-01-01") + pd.to_timedelta(seconds, "s")
    y = labels(rng, X.a + 2 * time.dt.hour.between(9, 17) - 2 * (time.dt.day_of_week > 4))
    return X, X.assign(time=time.dt.strftime("%Y-%m-%dT%H:%M:%S")), y


def _codes(seed, lowest, highest):
    """The clean codes have a letter in front, so that they can only be a category."""
    rng, X = numbers(seed)
    shop = rng.integers(100, size=N_ROWS)
    codes = pd.Series(rng.choice(np.arange(lowest, highest), 100, replace=False)[shop])
    codes, y = codes.map("{:05}".format), labels(rng, rng.normal(0, 1.5, 100)[shop] + X.a)
    return X.assign(code="z" + codes), X.assign(code=codes), y


def padded_codes(seed):
    return _codes(seed, 0, 10_000)


def unpadded_codes(seed):
    return _codes(seed, 10_000, 100_000)


def missing_code(seed, code=-999, share=0.2):
    rng, X = numbers(seed)
    y, missing = labels(rng, 2 * X.a + X.b - X.c), rng.random(N_ROWS) < share
    X["a"] += 5
    return X.assign(a=X.a.mask(missing)), X.assign(a=X.a.mask(missing, code)), y


COLUMNS = {
    "two interacting columns plus 1.7e9": offset_columns,
    "ids plus 1e8": offset_ids,
    "numbers as text": numbers_as_text,
    "ISO dates as text": dates_as_text,
    "codes such as 01234": padded_codes,
    "codes such as 90210": unpadded_codes,
    "-999 for a gap in a fifth of a column": missing_code,
}
