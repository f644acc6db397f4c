"""The arguments of the `skdrift` command, and what it prints."""

import argparse
import io
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from skdrift import __version__
from skdrift._compile import fill_cache
from skdrift._report.report import DriftReport, drift_report
from skdrift._report.target import KINDS


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command, or exit with a message that says what is wrong."""
    if _parser().parse_args(arguments).command == "report":
        run_report(arguments)
    else:
        fill_cache()
        print("skdrift's estimators are compiled for this processor, and will start at once.")


def run_report(arguments: Sequence[str] | None = None) -> DriftReport:
    """Read the file, print what was read and the report, and write the page."""
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # Imported now, so that a missing one is known before the long part.
        import jinja2, matplotlib, pandas, pyarrow  # noqa: E401, F401, I001
    except ImportError as error:
        sys.exit(f"skdrift report needs {error.name}: install skdrift with its `report` extra.")
    from skdrift._report.command.table import load_file

    file, output = options.file, options.output
    if output.is_dir() or not output.parent.is_dir() or output.resolve() == file.resolve():
        sys.exit(f"--output must name a file in a folder that exists, and not the input: {output}")
    for option, value in {"--label-time": options.label_time, "--series": options.series}.items():
        if value is not None and not options.time:
            sys.exit(f"{option} needs --time, to say when each row had to be predicted.")
    try:
        table = load_file(options)
        try:
            print(table.describe(options.target_kind), end="\n\n", flush=True)
            report = drift_report(
                table.frame,
                **table.roles,
                delay=options.delay,
                series=table.series,
                target_kind=options.target_kind,
                progress=sys.stderr.isatty(),
            )
        except ValueError as error:
            raise ValueError(table.with_file_rows(str(error))) from None
        print(report)
        report.to_html(output)
    except (OSError, ValueError) as error:
        sys.exit(f"{file}: {error}")
    print(f"\nThe report, with its charts, is in {output}")
    return report


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="skdrift", description="Tools for data that drifts.")
    parser.add_argument("--version", action="version", version=f"skdrift {__version__}")
    summary = "Find out whether a table drifts, and whether a model that adapts would help."
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    report = commands.add_parser("report", help=summary, description=summary)
    summary = "Compile the estimators now, on all cores, as in a container's build."
    commands.add_parser("compile", help=summary, description=summary)
    many: dict[str, Any] = {"action": "extend", "nargs": "+"}

    add = report.add_argument
    add("file", type=Path, metavar="FILE", help="a CSV file, which may be gzipped, or Parquet")
    add("--target", default="target", metavar="COLUMN", help="what to predict (default: target)")
    add("--time", metavar="COLUMN", help="each row's time, or Date,Clock (default: file order)")
    add("--label-time", metavar="COLUMN", help="when each label arrived; a gap means never")
    summary = "how long a label takes, such as 3D or 12h, or in rows without --time"
    add("--delay", help=f"{summary}; beside --label-time, the wait for rows that have a gap there")
    summary = "the columns that name a series; with none, the table is one series"
    add("--series", action="extend", nargs="*", metavar="COLUMN", help=summary)
    add("--drop", **many, default=[], metavar="COLUMN", help="columns not known at the row's time")
    add("-o", "--output", type=Path, default="report.html", help="the page (default: report.html)")

    add = report.add_argument_group("for a file that is ambiguous").add_argument
    add("--target-kind", choices=KINDS, default="auto", help="what whole numbers as a target are")
    add("--categorical", **many, default=[], metavar="COLUMN", help="columns of ids or codes")
    add("--missing", **many, metavar="TEXT", help="what a gap looks like, in place of NA, null...")
    add("--decimal", choices=["point", "comma"], help="the decimal mark")
    add("--date-order", choices=["dmy", "mdy", "ymd"], help="the order in dates such as 01/02/24")
    add("--excel-dates", action="store_true", help="times such as 45322.5 are Excel's dates")
    add("--uneven-rows", action="store_true", help="rows may leave out empty cells at their ends")
    add("--separator", type=_separator, help=r"the character between cells; \t is a tab")
    add("--encoding", default="utf-8", help="any of Python's codecs, such as cp1252 or utf-16")
    return parser


def _separator(text: str) -> str:
    separator = "\t" if text == r"\t" else text
    if len(separator) != 1 or separator in '"\r\n':
        raise argparse.ArgumentTypeError("it must be one character, and not a quote")
    return separator
