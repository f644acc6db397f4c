"""Tables and counts as plain text."""

from collections.abc import Sequence


def format_table(header: Sequence[str], rows: Sequence[Sequence[str]], n_left: int = 1) -> str:
    """Return aligned columns: the first `n_left` to the left, and the rest to the right."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    aligns = ["<" if column < n_left else ">" for column in range(len(header))]
    return "\n".join(
        "  ".join(
            f"{cell:{align}{width}}"
            for cell, align, width in zip(line, aligns, widths, strict=True)
        ).rstrip()
        for line in (header, *rows)
    )


def counted(n: float, noun: str) -> str:
    """Return "1 row" or "1,200 rows"."""
    return f"{n:,.12g} {noun}{'' if n == 1 else 's'}"


def percent(share: float) -> str:
    """Return a share as a percentage, with decimals only where they matter."""
    rest = min(share, abs(1 - share))
    return format(share, ".2%" if 0 < rest < 0.01 else ".1%" if 0 < rest < 0.1 else ".0%")


def figure(value: float) -> str:
    """Return a number to four figures, or whole if it has more than that."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def printable(name: object) -> str:
    """Return a user's text with line breaks and control codes spelt out, as `repr` does."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(name))
