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
