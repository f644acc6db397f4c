"""Follow a changing concept, beside a scaled SGDClassifier and plain Hebb, and plot the errors.

By default the stream is a Wisconsin test on scikit-learn's handwritten digits: the images are
sorted into two piles, and the rule for sorting them changes unannounced.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.linear_model import SGDClassifier
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from benchmarks.stream_files import read_stream
from skdrift import DriftClassifier, HebbPerceptron, OptimalAdaptivePerceptron, plot
from skdrift.evaluate import PrequentialResult, prequential
from skdrift.pipeline import make_streaming_pipeline

SORTING_RULES = {
    "even / odd": [0, 2, 4, 6, 8],
    "low / high": [0, 1, 2, 3, 4],
    "looped / open": [0, 4, 6, 8, 9],
    "prime / other": [2, 3, 5, 7],
}


def wisconsin_digits() -> tuple[np.ndarray, np.ndarray, dict[int, str]]:
    """Return each image once, shuffled, with its pile, and the row at which each rule starts."""
    X, digits = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(X))
    spells = np.array_split(digits[order], len(SORTING_RULES))
    piles = [np.isin(*pair) for pair in zip(spells, SORTING_RULES.values(), strict=True)]
    starts = np.cumsum([0, *map(len, spells[:-1])]).tolist()
    return X[order], np.concatenate(piles), dict(zip(starts, SORTING_RULES, strict=True))


def run(X: np.ndarray, y: np.ndarray) -> dict[str, PrequentialResult]:
    """Predict each row and then learn it, with every model."""
    results = {
        type(model).__name__: prequential(model, X, y)
        for model in (DriftClassifier(), OptimalAdaptivePerceptron(), HebbPerceptron())
    }
    sgd = SGDClassifier(loss="log_loss", random_state=0)
    scaled = make_streaming_pipeline(StandardScaler(), FunctionTransformer(np.nan_to_num), sgd)
    with np.errstate(invalid="ignore", divide="ignore"):
        results["scaled SGDClassifier"] = prequential(scaled, X, y, progress=sys.stderr.isatty())
    return results


def save_plot(results: dict[str, PrequentialResult], rules: dict[int, str], path: Path) -> None:
    """Plot each model's rolling error, under the name of the rule in force."""
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    n_rows = len(next(iter(results.values())).y)
    ax = plot.rolling_error(
        results,
        window=max(60, n_rows // 30),
        change_points=list(rules)[1:],
        ax=figure.add_subplot(),
    )
    for start, name in rules.items():
        ax.text(start, 1.02, f" {name}", transform=ax.get_xaxis_transform())
    ax.set(xlim=(0, n_rows), ylim=(0, None))
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    figure.savefig(path, dpi=110)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", nargs="?", type=Path, help="numbers, with a 'target' column")
    parser.add_argument("--plot", type=Path, default=Path("demo.png"), help="where to save it")
    options = parser.parse_args(arguments)
    try:
        X, y, rules = (*read_stream(options.csv), {}) if options.csv else wisconsin_digits()
        results = run(X, y)
    except (OSError, ValueError) as error:
        sys.exit(f"{options.csv}: {error}")

    print(f"{len(X):,} rows, {X.shape[1]} features; each row is predicted, then learnt.")
    for start, name in rules.items():
        print(f"  from row {start:>5,} the piles are {name}")
    print(f"\n{'':26}accuracy  log-loss")
    for name, result in results.items():
        print(f"{name:26}{result.accuracy:8.1%}{result.log_loss:10.3f}")
    found = results["DriftClassifier"].estimator.change_points_.tolist()
    shown = f"{len(found)}, the latest at rows {found[-8:]}" if len(found) > 8 else f"rows {found}"
    print(f"\nAbrupt changes found by DriftClassifier: {shown if found else 'none'}")
    save_plot(results, rules, options.plot)
    print(f"The rolling errors are plotted in {options.plot}")


if __name__ == "__main__":
    main()
