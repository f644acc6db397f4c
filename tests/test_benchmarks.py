"""The demo and the reader of stream files, on small input."""

import gzip
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from benchmarks import demo
from benchmarks.stream_files import read_stream

PLAIN = "a,target,b\n1.5,yes,-2\n,no,3e2\n"


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.encode(),
        gzip.compress(PLAIN.encode(), mtime=0),
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.replace(",", "\t").encode("utf-16"),
        b"a;target;b\n1,5;yes;-2\nNA;no;300\n",
        b'Export of 3 May\n\n,a, Target ,b,\n0,"1.5",yes, -2,\n,,,,\n1,?,no,300,\n\n',
    ],
    ids=["plain", "gzip", "windows", "utf-16", "semicolons", "spreadsheet"],
)
def test_a_stream_is_read_however_it_was_saved(tmp_path, content):
    (tmp_path / "stream.csv").write_bytes(content)
    X, y = read_stream(tmp_path / "stream.csv")
    assert_array_equal(X, [[1.5, -2], [np.nan, 300]])
    assert y.tolist() == ["yes", "no"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n", "'target' column"),
        ("a,target\n", "at least one row"),
        ("a,target\n1,0\nred,1\n", "line 3, column 'a' holds 'red'"),
        ('a,target\n"1,234",0\n', "line 2, column 'a' holds '1,234'"),
        ("a;target\n1,5;0\n1.234;1\n", "line 3, column 'a' holds '1.234'"),
        ("a,target\n1,0\n2,\n", "line 3 has no target"),
        ("a,target\n1,5,0\n", "line 2 has 3 cells"),
    ],
)
def test_the_demo_says_what_is_wrong_with_a_file(tmp_path, content, message):
    (tmp_path / "stream.csv").write_text(content)
    with pytest.raises(SystemExit, match=message):
        demo.main([str(tmp_path / "stream.csv")])


def test_the_demo_favours_the_drift_classifier_on_digits(tmp_path, capsys):
    demo.main(["--plot", str(tmp_path / "plot.png")])
    scores = dict(re.findall(r"(\w+) +([\d.]+)%", capsys.readouterr().out))
    assert max(scores, key=lambda name: float(scores[name])) == "DriftClassifier"
    assert len(scores) == 4
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
