"""`skdrift report`, and files as people save them."""

import csv
import datetime as dt
import gzip
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import skdrift
from benchmarks import demo
from skdrift._report.command.main import _parser, main
from skdrift._report.command.table import load_file

PLAIN = (
    "day,amount,count,city,target\n"
    "2024-01-03,1234.5,2029,Köln,accept\n"
    '2024-01-14,,937,"Paris, TX",reject\n'
    "2024-02-21,-3.25,12,,accept\n"
)
EXPECTED = pd.DataFrame(
    {
        "day": pd.to_datetime(["2024-01-03", "2024-01-14", "2024-02-21"]),
        "amount": [1234.5, np.nan, -3.25],
        "count": [2029.0, 937.0, 12.0],
        "city": pd.array(["Köln", "Paris, TX", None], dtype="string"),
        "target": pd.array(["accept", "reject", "accept"], dtype="string"),
    }
)
GERMAN = (
    "day;amount;count;city;target\n"
    "03.01.2024;1.234,5;2.029;Köln;accept\n"
    "14.01.2024;;937;Paris, TX;reject\n"
    "21.02.2024;-3,25;12;;accept\n"
)


@pytest.fixture
def read(tmp_path):
    def read(content, name="table [1].csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        parsed = _parser().parse_args(["report", str(tmp_path / name)])
        vars(parsed).update(options)
        return load_file(parsed)

    return read


def rewritten(**changes):
    """Return the plain file with whole columns replaced."""
    return EXPECTED.assign(**changes).to_csv(index=False)


SAVED = {
    "plain": PLAIN,
    "windows": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "all quoted": EXPECTED.to_csv(index=False, quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "old mac": PLAIN.replace("\n", "\r"),
    "padded quotes": PLAIN.replace('"Paris, TX"', ' "Paris, TX" '),
    "quote in a title": '"Sales" report\n' + PLAIN,
    "tabs": EXPECTED.to_csv(sep="\t", index=False),
    "index": EXPECTED.to_csv(),
    "semicolons": GERMAN,
    "title": "Export of target\n" + PLAIN,
    "titles and semicolons": "Export, 3 May\n\nSource;shop\n" + GERMAN,
    "empty rows": PLAIN.replace("accept\n", "accept\n\n,,,,\n  \n"),
    "total": PLAIN + "Total,1231.25,2978,,\n",
    "units row": PLAIN.replace("target\n", "target\n,EUR,pieces,,\n"),
    "two rows of units": PLAIN.replace("target\n", "target\n,net,sold,,\n,EUR,pieces,,\n"),
    "total and average": PLAIN + "Total,1231.25,2978,,\nAverage,615.6,992.7,,\n",
    "units of the target too": PLAIN.replace("target\n", "target\ndate,EUR,-,name,class\n"),
    "total with a label": PLAIN + "Total,1231.25,2978,,3\nSource: the shop\n",
    "two exports": PLAIN.replace("reject\n", "reject\n" + PLAIN.splitlines(True)[0]),
    "trailing separators": PLAIN.replace("t\n", "t,\n").replace("target,", "target"),
    "infinity": rewritten(amount=["1234.5", "-inf", "-3.25"]),
    "dotted clocks": rewritten(day=["3.1.2024 0.00", "14.1.2024 00.00.00", "21.2.2024 0.00.00.0"]),
    "spaces": PLAIN.replace("Köln,", " Ko\u0308ln\xa0, ").replace(",target", ", target "),
    "gap words": rewritten(
        amount=["1234.5", "#DIV/0!", "-3.25"], city=["Köln", "Paris, TX", "NULL"]
    ),
    "accounts": rewritten(amount=["$1,234.50", "-", "($3.25)"], count=["2,029", "937", "12"]),
    "units": rewritten(amount=["1 234.5 kg", "n/a", "−3.25 kg"]),
    "day first": rewritten(day=["03/01/2024", "14/01/2024", "21/02/2024"]),
    "month first": rewritten(day=["1/3/24 0:00", "1/14/24 0:00", "2/21/24 12:00 AM"]),
    "month names": rewritten(day=["3 Jan 2024", "January 14, 2024", "21-Feb-2024"]),
    "capitals": rewritten(day=["03-JAN-24", "14 JANUARY 2024", "FEB 21, 2024"]),
    "label case": rewritten(target=["accept", "reject", "ACCEPT "]),
    "no label": PLAIN + "2024-03-01,1,1,Rome,NA\n",
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_is_read_however_it_was_saved(read, name):
    frame = read(SAVED[name]).frame.dropna(subset="target").reset_index(drop=True)
    assert_frame_equal(frame, EXPECTED)


def test_other_formats_and_encodings(read):
    for table in (
        read(gzip.compress(PLAIN.encode()), "table.csv.gz"),
        read(PLAIN.encode("utf-16"), encoding="utf-16"),
        read(PLAIN.encode("latin-1"), encoding="latin-1", separator=","),
        read(
            PLAIN.replace("1234.5", '"1234,5 €"').replace("-3.25", '"-3,25 €"').encode("cp1252"),
            encoding="cp1252",
        ),
        read(PLAIN.encode("utf-8-sig").decode().encode("utf-16-le"), encoding="utf-16-le"),
        read(PLAIN.encode("mac_roman"), encoding="mac_roman"),
        read(EXPECTED.set_axis([7, 5, 6]).to_parquet(), "table.parquet"),
        read(EXPECTED.astype({"day": str}).to_parquet(), "table.parquet", time="DAY"),
    ):
        assert_frame_equal(table.frame.reset_index(drop=True), EXPECTED)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["2.029", "937"], {"decimal": "comma"}, [2029, 937]),
        (["2.029", "937"], {"decimal": "point"}, [2.029, 937]),
        (["2.029", "0.5"], {}, [2.029, 0.5]),
        (["2,029", "0,500"], {}, [2.029, 0.5]),
        (["02134", "10001"], {}, ["02134", "10001"]),
        (["1", "2", "3+"], {}, ["1", "2", "3+"]),
        (["2.10.1", "1.2.3", "1.2.10"], {}, ["2.10.1", "1.2.3", "1.2.10"]),
        (["USD 1.5", "USD -2", "3"], {}, [1.5, -2, 3]),
        (["R$ 1.234,5", "R$ 2"], {}, [1234.5, 2]),
        (["1.5kg", "2kg"], {}, [1.5, 2]),
        (["-1.5 °C", "2 °C"], {}, [-1.5, 2]),
        (["1.5 m/s", "2 m/s"], {}, [1.5, 2]),
        (["12A", "14A"], {}, ["12A", "14A"]),
        (["SKU 1", "SKU 2"], {}, ["SKU 1", "SKU 2"]),
        (["37:30:00", "1:00:00"], {}, list(pd.to_timedelta([37.5, 1], "h"))),
        (["1 days 13:30:00", "1 day, 0:00:00"], {}, list(pd.to_timedelta([37.5, 24], "h"))),
        (["31.01.2024 24:00"], {}, [pd.Timestamp("2024-02-01")]),
        (
            ["Mar 2024", "03/2024", "2024/3", "2024M03"],
            {"time": "x"},
            [pd.Timestamp("2024-03")] * 4,
        ),
        (["202401310930", "20240131T093000"], {"time": "x"}, [pd.Timestamp("2024-01-31 9:30")] * 2),
        (["10²", "10³"], {}, ["10²", "10³"]),
        (["５０ m²", "７ m²", "0"], {}, [50, 7, 0]),
        (["INF", "ADT", "#1", "#tag!"], {}, ["INF", "ADT", "#1", "#tag!"]),
        (["Total", "Shell", "Total"], {}, ["Total", "Shell", "Total"]),
        (["none at all", "1", "2"], {}, ["none at all", "1", "2"]),
        (["18.00.00", "9.05.24"], {}, [dt.time(18), dt.time(9, 5, 24)]),
        (["6:00 PM", "09:05:24.5"], {}, [dt.time(18), dt.time(9, 5, 24, 500_000)]),
        (["18.00.00", "9.30.00", "closed"], {}, ["18.00.00", "9.30.00", "closed"]),
        (["18.00", "9.45"], {}, [18, 9.45]),
        (["18.05.24"], {"date_order": "dmy"}, [pd.Timestamp("2024-05-18")]),
        (["31.01.2024 18.05.24"], {}, [pd.Timestamp("2024-01-31 18:05:24")]),
        (["01.02.2024", "01.13.2024"], {}, list(pd.to_datetime(["2024-01-02", "2024-01-13"]))),
        (
            ["45322.75"],
            {"time": "x", "excel_dates": True},
            [pd.Timestamp("2024-01-31 18:00")],
        ),
        (["None", "mild"], {}, ["None", "mild"]),
        (["12", "7"], {"categorical": ["x"]}, ["12", "7"]),
        (["NA", "EU"], {"missing": [""]}, ["NA", "EU"]),
        (["01/02/2024"], {"date_order": "dmy"}, [pd.Timestamp("2024-02-01")]),
        (["01/02/2024"], {"date_order": "mdy"}, [pd.Timestamp("2024-01-02")]),
        (["20240131"], {"time": "x"}, [pd.Timestamp("2024-01-31")]),
        (["15-Jan-70", "15-Jan-68"], {}, [pd.Timestamp("1970-01-15"), pd.Timestamp("2068-01-15")]),
        (["15/01/70", "15/01/68"], {}, [pd.Timestamp("1970-01-15"), pd.Timestamp("2068-01-15")]),
        (["Mon, 2 Sept. 2024 1:05 pm"], {}, [pd.Timestamp("2024-09-02 13:05")]),
        (["2024-01-31 09:00:00 UTC+01:00"], {}, [pd.Timestamp("2024-01-31 08:00Z")]),
        (["31/01/2024 9:00 PM GMT-5"], {}, [pd.Timestamp("2024-02-01 02:00Z")]),
        (["2024-01-31 09:00 UTC+5:30"], {}, [pd.Timestamp("2024-01-31 03:30Z")]),
        (["Wed Jan 31 2024 09:00:00 GMT+0100 (CET)"], {}, [pd.Timestamp("2024-01-31 08:00Z")]),
        (["2024-01-31 09:00:00.25 UTC"], {}, [pd.Timestamp("2024-01-31 09:00:00.25Z")]),
        (['"one; two\nthree"', "four"], {}, ["one; two\nthree", "four"]),
        (['"5"" pipe"', '6" pipe'], {}, ['5" pipe', '6" pipe']),
        (["2024-01"], {"time": "x"}, [pd.Timestamp("2024-01-01")]),
        (
            ["2024-01-31T09:00+01:00", "2024-07-31 09:00:00+02:00"],
            {},
            [pd.Timestamp("2024-01-31 08:00Z"), pd.Timestamp("2024-07-31 07:00Z")],
        ),
    ],
)
def test_the_value_of_each_cell(read, cells, options, expected):
    content = "x;target\n" + "".join(f"{cell};a\n" for cell in cells)
    assert read(content, **options).frame["x"].tolist() == expected


@pytest.mark.parametrize(
    "parts",
    [
        {"Date": "31/01/2024", "Time": "18.00.00"},
        {"Date": "1/31/2024 00:00:00", "Time": "6:00 PM"},
        {"Date": dt.date(2024, 1, 31), "Time": dt.time(18)},
        {"Date": 20240131, "Hour": 18},
        {"Date": "2024-01-31", "Hour": 18.0, "Minute": 0},
        {"year": 2024, "month": 1, "day": 31, "hour": 18},
    ],
)
def test_a_time_may_be_spread_over_columns(read, parts):
    frame, time = pd.DataFrame([parts | {"target": 1}]), ",".join(parts)
    for content, name in (frame.to_csv(index=False), "t.csv"), (frame.to_parquet(), "t.parquet"):
        found = read(content, name, time=time).frame.to_dict("list")
        assert found == {"target": [1], time: [pd.Timestamp("2024-01-31 18:00")]}


def test_parquets_whole_numbers_may_be_days(read):
    content = pd.DataFrame({"day": [20240131], "target": 1}).to_parquet()
    assert read(content, "t.parquet", time="day").frame["day"][1] == pd.Timestamp("2024-01-31")


def test_a_number_that_means_a_gap_is_one_however_it_is_written(read):
    frame = pd.DataFrame({"x": [-200, 1.5, 2], "n": [1, -200, 2], "target": [0.5, 1.5, -200]})
    for content, name in (
        (frame.to_csv(sep=";", decimal=","), "t.csv"),
        (frame.to_parquet(), "t.pq"),
    ):
        found = read(content, name, missing=["-200"]).frame
        assert found.iloc[:2].sum().tolist() == [1.5, 1, 2]
        assert found["target"].isna().tolist() == [False, False, True]


def test_the_other_columns_show_the_targets_decimal_mark(read):
    assert read("x;target\n0,5;1.478\n1;937\n").frame["target"].tolist() == [1478, 937]
    assert read("x;target\n0,5;1,478\n1;937\n").frame["target"].tolist() == [1.478, 937]
    assert read('x,target\n1,"1,478"\n1,937\n').frame["target"].tolist() == [1478, 937]


def test_a_target_of_durations_is_in_seconds(read):
    typed = pd.DataFrame({"x": 1, "target": pd.to_timedelta([90, 3600], "s")}).to_parquet()
    for table in read("x,target\n1,0:01:30\n1,1:00:00\n"), read(typed, "t.parquet"):
        assert table.frame["target"].tolist() == [90, 3600]
        assert table.notes == ["Took the lengths of time in 'target' as seconds."]


def test_labels_that_mean_the_same_are_one_class_and_it_says_so(read):
    table = read("x,target\n1,accept\n2,accept\n3,ACCEPT\n4,NA\n5,reject\n")
    said = " ".join(table.describe().split())
    assert said.endswith("class rows share accept 3 75% reject 1 25%")
    assert "Took the label 'ACCEPT' as 'accept'." in said
    assert "Took the label 'NA', in 1 row, as missing." in said
    assert read("x,target\n1,1\n2,1.0\n3,\n4,0\n").frame["target"].tolist() == [1, 1, pd.NA, 0]
    assert read(f"x,target\n1,{2**53}\n2,{2**53 + 1}\n").frame["target"].nunique() == 2


def test_the_header_decides_the_separator(read):
    frame = read("a;b;target\n0,5;0,5;0,0\n1,5;2,5;1,0\n").frame
    assert frame.to_dict("list") == {"a": [0.5, 1.5], "b": [0.5, 2.5], "target": [0, 1]}


def test_columns_whose_names_differ_only_in_case_are_told_apart(read):
    frame = pd.DataFrame({"in": [{"a": [1], "b": 2}], "Target": 1, "target": 2, "target_1": 3})
    for table in (read(frame.to_parquet(), "t.parquet"), read(frame.to_csv(index=False))):
        assert list(table.frame) == list(frame)
        assert table.frame[table.roles["target"]].tolist() == [2]


def test_the_kinds_shown_are_those_that_the_classifiers_see(read):
    values = {"at": dt.time(9, 30), "on": dt.date(2024, 1, 2), "paid": True, "city": "Rome"}
    table = read(pd.DataFrame([values | {"no": None, "target": 1}]).to_parquet(), "t.parquet")
    kinds = [line.split()[1] for line in table.describe().splitlines()[3:9]]
    assert kinds == ["time", "date", "number", "category", "empty", "category"]


def test_every_line_is_a_row_or_is_counted(read):
    table = read('Title\n\nx,target\n"one\ntwo\nthree",a\n,\nfour,b\n')
    assert table.frame["x"].to_dict() == {4: "one\ntwo\nthree", 8: "four"}
    assert table.notes == [
        "Joined 3 lines into 1 row, as quoted cells hold line breaks. The first is row 4.",
        "Skipped 2 empty lines.",
        "Skipped 1 line above the header.",
    ]


def pipes(row_50, row_150):
    """Return 200 rows, two of which have the given cell."""
    cells = {50: row_50, 150: row_150}
    return "x,target\n" + "".join(f"{cells.get(row, 'tap')},a\n" for row in range(2, 202))


MANY = "x,target\n" + "".join(f"{row},a\n" for row in range(25_000))
AMOUNTS = "x,target\n" + "".join(f"{row},{row / 4}\n" for row in range(120))


@pytest.mark.parametrize("cell", ["#DIV/0!", "#WERT!", "inf", "-Infinity", "1e999", "-", "None"])
def test_a_gap_leaves_a_target_numeric_and_is_named(read, cell):
    table = read(f"{AMOUNTS}1,{cell}\n")
    assert table.frame["target"].tolist() == [*np.arange(120) / 4, pd.NA]
    assert "in 1 row" in table.notes[0]


def test_last_rows_that_have_gaps_are_not_taken_for_notes(read):
    table = read(AMOUNTS + ",5\n7,\n")
    assert (len(table.frame), table.notes) == (122, [])


def test_a_row_of_units_is_skipped_and_named(read):
    table = read(AMOUNTS.replace("target\n", "target\nm²,[kg]\n"))
    assert table.frame["target"].tolist() == list(np.arange(120) / 4)
    assert table.notes == ["Skipped 1 line of units, from row 2."]


@pytest.mark.parametrize("labels", [["0", "1", "2", "3+"], ["1", "2", "none"], ["+", "-"]])
def test_a_few_classes_may_mix_words_and_numbers(read, labels):
    table = read("x,target\n" + "".join(f"1,{label}\n" for label in labels * 30))
    assert table.frame["target"].tolist() == labels * 30


@pytest.mark.parametrize(("first", "n_notes"), [(45322, 1), (1, 0), (1_700_000_000, 0)])
def test_times_that_may_be_excels_dates_are_named(read, first, n_notes):
    notes = read(f"t,target\n{first},a\n45323,b\n", time="t").notes
    assert ["row 2, is Excel's date 2024-01-31" in note for note in notes] == [True] * n_notes


def test_parquet_keeps_the_meaning_of_its_types(read):
    months = pd.period_range("2024-01", periods=2, freq="M", name="month")
    waits, zoned = pd.to_timedelta(["1h", None]), months.start_time.tz_localize("Asia/Tokyo")
    columns = {"wait": waits, "due": months, "at": zoned, "price": [Decimal("1.5"), None]}
    columns |= {"ratio": [1, np.inf], "tags": [[1, 2], []], "target": [0.5, 1.5]}
    frame = read(pd.DataFrame(columns, months).to_parquet(), "t.parquet", time="month").frame
    assert frame["month"].tolist() == frame["due"].tolist() == months.start_time.tolist()
    assert frame["wait"].tolist() == waits.tolist()
    assert frame["at"].tolist() == zoned.tolist()
    assert frame[["price", "ratio"]].sum().tolist() == [1.5, 1]
    with pytest.raises(ValueError, match="cannot be read"):
        read(PLAIN, "t.parquet")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("x;target\n2.029;a\n937;b\n", [], "Row 2 of the column 'x' holds '2.029'.* --decimal"),
        ("x;target\n1,5;a\n1.25;b\n2,5;a\n", [], "Row 3 .* another decimal mark"),
        ("x,target\n01/02/2024,a\n", [], "--date-order dmy or --date-order mdy"),
        ("x,target\n01.02.2024,a\n", [], "Row 2 .* --date-order dmy or --date-order mdy"),
        (
            "x,target\n18.00.00,a\n",
            ["--time", "x"],
            "Row 2 .* '18.00.00'.* read as dates.* Date,Clock",
        ),
        (
            "x,target\n1e9,a\n",
            ["--time", "x", "--excel-dates"],
            "Row 2 .* 'x'.* not one of Excel's",
        ),
        ("target,x,z\na,1,2\nb,3\na,4,5\n", [], "Row 3 has 2 cells and not 3.* --uneven-rows"),
        ("target,x,z\na,1,2\nb,3,5,\na,4,5\n", [], "Row 3 has 4 cells and not 3"),
        ("target,x,z\na,1,2\nb,3\na,4,5\n", ["--uneven-rows"], "at least 20 rows"),
        (MANY + "10²,a\n", [], "Row 25,002 .* '10²'"),
        (MANY + "50%,a\n", [], "Row 25,002 .* '50%'"),
        (AMOUNTS + "1,pending\n", [], "Row 122 of the column 'target' holds 'pending'"),
        ("x,target\n1,0\n2,1\n3,yes\n", ["--target-kind=numbers"], "Row 4 .* 'target' holds 'yes'"),
        ("x,target\n13/02/2024,a\n02/13/2024,b\n", [], "Row 3 .* dates in the order dmy"),
        ("x,target\n2024-13-02,a\n", [], "Row 2 .* read as dates"),
        ("x,target\n2024-01-02 10:00Z,a\n2024-01-02 11:00,b\n", [], "Row 3 .* with a time zone"),
        ("x,target\n2024-01-02 10:00 EST,a\n", [], "as an offset"),
        ("x,target\nsoon,a\n", ["--time", "x"], "Row 2 .* 'soon'.* dates such as"),
        (MANY + "about 3,a\n", [], "Row 25,002 .* 'about 3'.* --missing.* --categorical"),
        (MANY + "1,5,a\n", [], "Row 25,002 has more cells than the header"),
        (MANY + '"1,a\n2,a\n3,a\n', [], "Row 25,002 has a quote that is never closed"),
        ('x,target\n"1,a\n2,a\n3,a\n', [], "quote that is never closed"),
        (pipes(r'"5\" pipe"', r'"5\" pipe"'), [], "Row 50 has a quote"),
        (pipes(r'"5\""', r'"5\""'), [], "Row 50 has a quote"),
        (pipes('"large', '5"'), [], "Row 50 has a quote"),
        (pipes('"', '"'), [], "Row 50 has a quote"),
        ("a;b;y\n0,5;0,5;0,0\n", [], "one of 'a', 'b', 'y'.* --separator"),
        ("a;b;target\n0,5;0,5;0,0\n", ["--separator", ","], "no column 'target'.* --separator"),
        ("x\ttarget\n1\ta\n", ["--separator", r"\t"], "at least 20 rows"),
        (PLAIN, ["--encoding", "klingon"], "unknown encoding.* --encoding cp1252"),
        ("x,target\n2024-01-02 10:00 EST+5,a\n", [], "as an offset"),
        ("\n\n", [], "No line has two cells"),
        ('x,target\n"a\nb",a\n"c,a\nd,a\n"e",a\n', [], "Row 4 has a quote"),
        ("x,x,target\n1,2,a\n", [], "More than one column is named 'x'"),
        ("x,y\n1,2\n", [], "no column 'target'. --target must name one of 'x', 'y'"),
        (PLAIN, ["--drop", "city,town"], "no column 'town'"),
        (PLAIN, ["--drop", "target"], "must name different columns"),
        (PLAIN, ["--output", "no/such/page.html"], "--output must name"),
        (PLAIN, ["--label-time", "day"], "--label-time needs --time"),
        (
            "Title\nx,t,known,target\n1,5,6,a\n1,7,6,b\n",
            ["--time", "t", "--label-time", "known"],
            "before its row.* The first is row 4:",
        ),
        ("x,target\n1,0\n2,0.5\n", ["--target-kind=classes"], "The label in row 3 "),
        (PLAIN, [], "at least 20 rows"),
        (PLAIN.encode("latin-1"), [], "--encoding latin-1"),
        ("x,target\n", [], "no rows"),
        ("x,target\n1,\n", [], "at least 20 rows"),
        ("", [], "empty"),
        (None, [], "no such file"),
    ],
    ids=lambda value: "" if len(str(value)) > 60 else None,
)
def test_the_command_says_what_is_wrong_with_a_file(tmp_path, content, options, message):
    if content is not None:
        (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(SystemExit, match=message):
        main(["report", str(tmp_path / "t.csv"), *options])


@pytest.fixture
def orders():
    rng, time = np.random.default_rng(0), pd.date_range("2024-01-01", periods=300, freq="8h")
    size = rng.normal(size=300)
    fraud = (size > 0) ^ (np.arange(300) >= 150)
    settled = (time + pd.Timedelta("1D")).where(fraud)
    columns = {"placed": time, "settled": settled, "size": size, "refund": fraud, "fraud": fraud}
    return pd.DataFrame(columns).assign(shop=rng.choice(["north", "south"], 300))


def test_the_command_prints_what_it_read_and_writes_the_page(tmp_path, capsys, orders):
    orders.to_csv(tmp_path / "orders.csv", sep=";", decimal=",", index=False)
    options = "--target fraud --time placed --label-time settled --delay 2D --drop refund --output"
    main(["report", str(tmp_path / "orders.csv"), *options.split(), str(tmp_path / "page.html")])
    said = " ".join(capsys.readouterr().out.split())
    assert said.startswith("Read 300 rows and 5 columns.")
    assert "placed date 2024-01-01 to 2024-04-09 16:00:00 time 0" in said
    assert "shop category 2 levels" in said
    assert f"True {orders['fraud'].sum()} " in said
    assert "300 rows of 2 columns" in said
    assert "The concept drifts" in said
    assert "The concept drifts" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("kind", ["classes", "numbers"])
def test_an_option_settles_a_target_of_whole_numbers(tmp_path, capsys, orders, kind):
    orders[["size"]].assign(target=orders["size"].clip(-1, 1).round()).to_csv(tmp_path / "t.csv")
    options = ["--target-kind", kind, "--output", str(tmp_path / "page.html")]
    main(["report", str(tmp_path / "t.csv"), *options])
    assert ("RMSE" in capsys.readouterr().out) == (kind == "numbers")


def test_the_demo_takes_a_file_of_numbers_with_a_target(tmp_path, monkeypatch, capsys, orders):
    monkeypatch.chdir(tmp_path)
    orders[["size"]].assign(Target=orders["fraud"] * 1).to_csv("stream.csv", index=False)
    demo.main(["stream.csv", "--plot", "plot.png"])
    assert "The concept drifts" in capsys.readouterr().out
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_package_runs_as_the_command():
    said = subprocess.check_output([sys.executable, "-m", "skdrift", "--version"], text=True)
    assert said.split() == ["skdrift", skdrift.__version__]
