"""shifted_columns, on samples whose differences are known."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from skdrift.evaluate import shifted_columns


def sample(n_rows, seed):
    rng = np.random.default_rng(seed)
    words = np.array([f"{a}{b}x" for a in "abcdefghij" for b in "klmnopqrst"])
    return pd.DataFrame(
        {
            "price": rng.lognormal(size=n_rows),
            "refund": rng.lognormal(size=n_rows) * (rng.random(n_rows) < 0.05),
            "age": np.where(rng.random(n_rows) < 0.1, np.nan, rng.integers(18, 90, n_rows)),
            "rate": rng.choice([0.1, 0.7], n_rows),
            "shop": rng.choice(list("abc"), n_rows, p=[0.6, 0.3, 0.1]),
            "item": np.char.add("i", rng.zipf(1.3, n_rows).astype(str)),
            "order": [f"o{seed}-{row}" for row in range(n_rows)],
            "note": list(map(" ".join, rng.choice(words, (n_rows, 9)))),
            "day": pd.Timestamp("2024-01-01") + pd.Timedelta(days=seed),
        }
    )


@pytest.mark.parametrize("sizes", [(30, 30), (5000, 1), (5000, 200), (200, 5000), (60_000, 60_000)])
def test_two_samples_of_one_table_are_alike(sizes):
    for seed in range(1 if sizes[0] > 5000 else 8):
        assert shifted_columns(sample(sizes[0], seed), sample(sizes[1], 100 + seed)) == {}


def test_another_library_or_precision_is_no_shift():
    current = pl.from_pandas(sample(2000, 1).astype({"rate": "float32", "shop": "category"}))
    assert shifted_columns(sample(2000, 0), current[:, ::-1]) == {}


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("price", lambda c: None, "missing in 100% of the rows, against 0%"),
        ("shop", lambda c: c.mask(c.index % 5 == 0), "missing in 20%"),
        ("price", lambda c: 100 * c, "Its median is"),
        ("age", lambda c: 1.6 * c, "Its median is"),
        ("refund", lambda c: 100 * c, "Where it is not 0"),
        ("refund", lambda c: 0.0, "It is 0 in 100%"),
        ("shop", lambda c: c.mask(c.index % 4 == 0, "n" + c.index.astype(str)), "new level"),
        ("item", lambda c: c.str.upper(), "such as 'I1', in 100%"),
        ("shop", lambda c: c.replace({"a": "c"}), "It is '[ac]' in"),
        ("price", lambda c: "unknown price", "holds text, where it held numbers"),
        ("note", lambda c: c.str[:-3] + "zzz", "The word 'zzz' is in 100%"),
    ],
)
def test_just_the_column_that_moved_is_named(name, change, words):
    current = sample(1000, 1)
    found = shifted_columns(sample(5000, 0), current.assign(**{name: change(current[name])}))
    assert list(found) == [name]
    assert pd.Series(found).str.contains(words).all()


def test_columns_that_come_and_go_and_no_rows():
    frame = sample(100, 0)
    found = shifted_columns(frame, frame.rename(columns={"age": "years"}))
    assert found == {"age": "It is gone.", "years": "It is new."}
    with pytest.raises(ValueError, match="at least one row"):
        shifted_columns(frame, frame[:0])
