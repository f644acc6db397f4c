"""Run the drift report on a year of flights from LaGuardia: will this one land late?

Only what is known before departure is used, and each label arrives when the plane lands.
"""

import argparse
import sys
from pathlib import Path

from benchmarks.flights import load_flights
from skdrift._report import charts
from skdrift._report.command.main import run_report
from skdrift.evaluate import drift_report


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", nargs="?", help="your own table, with a 'target' column")
    parser.add_argument("--output", default="report.html", help="where to save the page")
    parser.add_argument("--plot", type=Path, default="demo.png", help="and its chart of the scores")
    options = parser.parse_args(arguments)
    if options.csv:
        report = run_report(["report", options.csv, "--output", options.output])
    else:
        print(__doc__, flush=True)
        report = drift_report(
            load_flights(),
            target="arrival",
            time="scheduled",
            label_time="landed",
            progress=sys.stderr.isatty(),
        )
        report.to_html(options.output)
        print(f"{report}\n\nThe report, with its charts, is in {options.output}")
    options.plot.write_bytes(charts.render(charts.scores_over_time, report._findings, "png"))
    print(f"The scores over time are also in {options.plot}")


if __name__ == "__main__":
    main()
