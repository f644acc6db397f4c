"""shifted_columns, on samples whose differences are known."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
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


def few(column):
    """Pick a twentieth of the rows."""
    return (column.index % 20 == 0) & column.notna()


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
        ("refund", lambda c: 100 * c, r"It is above .* in \d\.\d% of the values, against 0"),
        ("refund", lambda c: 0.0, "It is 0 in 100%"),
        ("shop", lambda c: c.mask(c.index % 4 == 0, "n" + c.index.astype(str)), "new level"),
        ("item", lambda c: c.str.upper(), "such as 'I1', in 100%"),
        ("shop", lambda c: c.replace({"a": "c"}), "It is '[ac]' in"),
        ("price", lambda c: "unknown price", "holds text, where it held numbers"),
        ("note", lambda c: c.str[:-3] + "zzz", "the word 'zzz' in 100%"),
        ("age", lambda c: c.mask(few(c), -999), r"It is -999 in 5\.\d% of the values, against 0%"),
        ("age", lambda c: c.mask(few(c), 0), "It is 0 in"),
        ("age", lambda c: c.mask(few(c), 99), "It is 99 in"),
        ("age", lambda c: c.mask(c.index % 3 == 0, -1).where(c.notna()), "It is -1 in"),
        ("age", lambda c: c.mask(few(c), 12 * c), "It is above"),
        ("age", lambda c: c.mask(few(c), -c), "It is negative|It is below"),
        ("price", lambda c: c.mask(few(c), 1.65), "It is 1.65 in"),
        ("price", lambda c: c.mask(c.index % 50 == 0, 9999), r"It is above .* in 2\.\d%"),
        ("price", lambda c: c.mask(few(c), 1e6 * c), "It is above"),
        ("price", lambda c: c.mask(few(c), 100 * c), "It is above"),
        ("price", lambda c: c.mask(few(c), c / 1000), "It is tiny"),
        ("price", lambda c: c.astype(str).mask(few(c), "error"), "missing in 5.0%"),
        ("price", lambda c: c.mask(few(c), np.inf), "infinite in 5.0% of the rows, against 0%"),
        ("price", lambda c: c.mask(c.index == 7, -np.inf), "infinite in 0.10%"),
        ("price", lambda c: c.astype(object).mask(few(c), np.inf), "infinite in 5.0%"),
        ("age", lambda c: np.inf, "infinite in 100%"),
        ("refund", lambda c: c.mask(few(c), -999), "It is -999 in 5.0%"),
        ("shop", lambda c: c.mask(c.index % 25 == 0, "?!"), r"It is '\?!' in 4.0%"),
        ("order", lambda c: c.mask(few(c), "unknown"), "It is 'unknown' in 5.0%"),
        ("note", lambda c: c.mask(few(c), "no note"), "It is 'no note' in 5.0%"),
        ("day", lambda c: pd.Timestamp(0), "It is 1970-01-01 in 100%"),
        ("day", lambda c: pd.Timestamp(0, tz="UTC").tz_convert("EST"), "It is 1970-01-01 in"),
        ("day", lambda c: c.mask(few(c), pd.Timestamp(0)), "It is 1970-01-01 in 5.0%"),
        ("day", lambda c: pd.Timestamp(1.7e9, unit="ms"), "It is before 2014-01-03 in 100%"),
        ("day", lambda c: c.mask(few(c), pd.Timestamp("1900")), "It is before"),
        ("day", lambda c: c.mask(few(c), pd.Timestamp("2099")), "It is after"),
    ],
)
def test_just_the_column_that_moved_is_named(name, change, words):
    current = sample(1000, 1)
    found = shifted_columns(sample(5000, 0), current.assign(**{name: change(current[name])}))
    assert list(found) == [name]
    assert pd.Series(found).str.contains(words).all()


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table, np.asarray])
def test_infinity_that_was_there_before_is_no_shift_and_hides_none(convert):
    frames = [sample(2000, seed)[["price", "age"]] for seed in (0, 1)]
    old, new = (
        frame.assign(price=frame["price"].mask(few(frame["price"]), np.inf)) for frame in frames
    )
    assert shifted_columns(convert(old), convert(new)) == {}
    found = shifted_columns(convert(old), convert(100 * new))
    assert [sentence[:10] for sentence in found.values()] == ["Its median"] * 2
    (sentence,) = shifted_columns(convert(old), convert(frames[1])).values()
    assert sentence == "It is infinite in 0% of the rows, against 5.0%."


def compared(old, new):
    return shifted_columns(pd.DataFrame({"x": old}), pd.DataFrame({"x": new})).get("x")


DRAWS = {
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "pareto": lambda rng, n: rng.pareto(0.5, n),
    "lognormal": lambda rng, n: rng.lognormal(0, 4, n),
    "counts": lambda rng, n: rng.zipf(1.5, n),
    "rare claims": lambda rng, n: rng.pareto(1, n) * (rng.random(n) < 0.01),
    "the usual placeholders": lambda rng, n: np.where(rng.random(n) < 0.05, -999, rng.random(n)),
    "birthdays": lambda rng, n: rng.integers(-9000, 12_000, n).astype("M8[D]"),
}


@pytest.mark.parametrize("name", DRAWS)
def test_heavy_tails_and_old_habits_are_no_shift(name):
    rng = np.random.default_rng(0)
    for sizes in [(20, 3000), (3000, 20), (300, 300), (3000, 3000)] * 5:
        assert compared(*(DRAWS[name](rng, size) for size in sizes)) is None


def test_birthdays_that_fall_to_1970_have_shifted():
    days = DRAWS["birthdays"](np.random.default_rng(0), 4000)
    days[:100] = 0
    assert "It is 1970-01-01 in 5.0%" in compared(days[2000:], days[:2000])


@pytest.mark.parametrize("n_days", [-400, 1, 400, 4000])
@pytest.mark.parametrize("length", [1, 2000])
def test_dates_may_move_on(n_days, length):
    before = pd.date_range("2024-01-01", periods=length, freq="4h").repeat(2000 // length)
    assert compared(before, before + pd.Timedelta(days=n_days)) is None
    assert compared(before, [before[-1] + pd.Timedelta(days=n_days)] * 500) is None


@pytest.mark.parametrize(
    "prices", [[9.99, 19.99, 49.99, 99.99], [0.99, 1.49, 1.99, 2.49], [9.99] * 9 + [19.99], [4.99]]
)
def test_a_cent_is_no_shift_and_a_fifth_is(prices):
    old, new = np.random.default_rng(0).choice(prices, (2, 20_000))
    assert compared(old, new + 0.01) is None
    assert compared(old, new - 0.01) is None
    assert compared(old, 1.2 * new)


def test_rounding_and_slight_moves_are_no_shift():
    old, new = np.random.default_rng(0).normal(50, 10, (2, 50_000))
    for changed in new.round(), new + 1, 50 + 1.1 * (new - 50):
        assert compared(old, changed) is None


def test_small_values_count_beside_large_ones():
    assert compared([1, 2, 500, 1000] * 100, [10, 20, 500, 1000] * 100)


def test_a_sentence_gives_only_figures_that_differ():
    wider = compared([1, 2, 2, 2, 3] * 200, [1, 2, 2, 3, 3] * 200)
    assert wider == "It is above 2 in 40% of the values, against 20%."
    close = 1e6 + np.linspace(0, 0.1, 1001)
    assert compared(close, close + 0.1) == "Its median is 1,000,000.2, against 1,000,000.1."


def test_columns_that_come_and_go_and_no_rows():
    frame = sample(100, 0)
    found = shifted_columns(frame, frame.rename(columns={"age": "years"}))
    assert found == {"age": "It is gone.", "years": "It is new."}
    with pytest.raises(ValueError, match="at least one row"):
        shifted_columns(frame, frame[:0])
