"""The report's public class and function."""

import os
import textwrap
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

from skdrift._report import wording
from skdrift._report.findings import Findings, investigate
from skdrift._report.history import read_history
from skdrift._text import format_table, printable

_LINE_WIDTH = 88
_MAX_SHIFTS = 5


class DriftReport:
    """The outcome of :func:`drift_report`. It prints as a verdict in plain words.

    Attributes
    ----------
    drifts : bool
        Whether the rule from inputs to target changed.
    changes : ndarray
        The times of the latest 100 abrupt changes, or their rows where there is no time. Empty if
        the rule holds.
    shifted_columns : dict
        For each column that has moved since the first fifth of the rows, a sentence on how.
    """

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self.drifts = findings.test.drifts
        self.changes = findings.changes.as_given()
        self.shifted_columns = wording.shifted_columns(findings)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """Write the report as one page that needs no other file. It needs the ``report`` extra.

        Parameters
        ----------
        path : str or path, default=None
            The file to write.

        Returns
        -------
        str or None
            The page, if there is no `path`.
        """
        try:
            import jinja2

            from skdrift._report import charts
        except ImportError as error:
            raise ImportError(
                "The page needs Jinja2 and matplotlib: install them, or skdrift's `report` extra."
            ) from error
        source = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
        template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
        page = template.render(
            wording=wording,
            findings=self._findings,
            small_chart=charts.small_chart,
            chart=lambda name: charts.data_url(getattr(charts, name), self._findings),
        )
        if path is None:
            return page
        Path(path).write_text(page, encoding="utf-8")
        return None

    def __repr__(self) -> str:
        findings = self._findings
        scores, answers = wording.score_table(findings), wording.answers(findings)
        said = [_wrap(f"{answer} {evidence}") for _, answer, evidence in answers]
        said[1] = "\n".join([said[1], *_shift_lines(findings)])
        columns = [
            _wrap(f"{name} ({share}){trend and ', ' + trend}. {detail}", "- ")
            for name, share, trend, detail in wording.column_table(findings).rows[:5]
        ]
        paragraphs = [
            _wrap(wording.subject(findings.history)),
            *said,
            format_table(scores.header, scores.rows),
            _wrap(wording.protocol(findings)),
            "\n".join(["The columns that matter most:", *columns]) if columns else "",
            *(_wrap(f"Note: {note}") for note in wording.notes(findings)),
        ]
        return "\n\n".join(filter(None, paragraphs))


def _shift_lines(findings: Findings) -> list[str]:
    """List the first few shifted columns, under the period in which each differs most."""
    (standard, later), lines = wording.shift_table(findings), []
    shown = list(findings.shifts)[:_MAX_SHIFTS]
    for period, shifts in later.items():
        own = [_wrap(f"{printable(n)}. {how.sentence}", "- ") for n, how in shifts if n in shown]
        lines += [_wrap(f"In the rows {period}, against those {standard}:"), *own] if own else []
    n_more = len(findings.shifts) - len(shown)
    return lines + [f"The page lists {n_more:,} more."] * (n_more > 0)


def _wrap(text: str, bullet: str = "") -> str:
    indent = " " * len(bullet)
    return textwrap.fill(
        bullet + text, _LINE_WIDTH, subsequent_indent=indent, break_on_hyphens=False
    )


def drift_report(
    frame: Any,
    target: Any,
    *,
    time: Any = None,
    label_time: Any = None,
    delay: Any = None,
    series: Any = None,
    target_kind: str = "auto",
    progress: bool = True,
) -> DriftReport:
    """Find out whether a table's concept drifts, and whether following it would help.

    It tests the rule from inputs to target, the inputs and the target's level, each apart. Then it
    back-tests LightGBM's trees, frozen and refitted, against the ensemble on one schedule.
    It leaves out, and counts, rows with no label or time, or with a code or a typo as a target.

    Parameters
    ----------
    frame : pandas, polars or pyarrow frame, or a 2-D array of numbers
        The table as it is, with strings, dates and gaps. Every column that is not named below is a
        feature, so drop those that were not known when the row had to be predicted.
    target : str, or array-like of shape (n_samples,)
        The column of classes or numbers.
    time : str, or array-like of shape (n_samples,), default=None
        When each row had to be predicted. Every model gets its hour and weekday. Without it, the
        rows are taken to be oldest first.
    label_time : str, or array-like of shape (n_samples,), default=None
        When each label arrived, as for :func:`backtest`.
    delay : str, timedelta or number, default=None
        How long a label takes, as for :func:`backtest`; in rows, where there is no time.
    series : str or list of str, default=None
        The columns that together name a series; ``[]`` if there is only one. It needs `time`. The
        ensemble then uses each series' past targets, and is compared with seasonal naive too.
    target_kind : {"auto", "classes", "numbers"}, default="auto"
        What a target of whole numbers holds. With "auto", the report says which it took.
    progress : bool, default=True
        Whether to show a progress bar.

    Returns
    -------
    DriftReport
        The verdict, to print or to write as a page.

    Examples
    --------
    >>> from skdrift.drift import SwitchingDrift
    >>> from skdrift.evaluate import drift_report
    >>> from skdrift.streams import DriftingTeacher
    >>> X, y = DriftingTeacher(10, SwitchingDrift(period=40), random_state=0).take(800)
    >>> report = drift_report(X, y, progress=False)
    >>> report.drifts, report.changes.round(-2)
    (True, array([400]))
    """
    read = partial(read_history, frame, target, time, label_time, delay, target_kind, series)
    return DriftReport(investigate(read, progress))
