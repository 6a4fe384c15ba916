"""Rows of results as plain text, CSV and LaTeX."""

import csv
import io
from collections.abc import Sequence
from typing import NamedTuple

from gr_fhadv.errors import plain
from gr_fhadv.evaluation.rows import Row

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    **{character: f"{{{character}}}" for character in "[]*"},  # or they would be read as part of the \\ before them
}


class Column(NamedTuple):
    """`key` picks a row's value. `form` is its format specification; without one it is text, aligned left.

    optional: a `Table` leaves the column out if all its values are missing or zero.
    """

    title: str
    key: str
    form: str = ""
    optional: bool = False

    def cell(self, row: Row) -> str:
        value = row.get(self.key)
        return "-" if value is None else plain(value) if isinstance(value, str) else format(value, self.form)

    def interval(self, row: Row) -> str:
        low, high = row.get(f"{self.key}_low"), row.get(f"{self.key}_high")
        return "" if low is None else f"{low:{self.form}} to {high:{self.form}}"


class Table(NamedTuple):
    """name: its key in a report, and its file's stem. printed: whether commands also show it in the terminal."""

    name: str
    title: str
    columns: Sequence[Column]
    rows: Sequence[Row]
    note: str = ""
    printed: bool = False

    @property
    def shown(self) -> list[Column]:
        return [each for each in self.columns if not each.optional or any(row.get(each.key) for row in self.rows)]

    def latex(self) -> str:
        """A `tabular` for the booktabs package, to put in a table of your own with `\\input`."""

        def typeset(text: str, number: bool = False) -> str:
            escaped = text.translate(str.maketrans(_LATEX))
            return "--" if text == "-" else escaped.replace("-", "$-$") if number else escaped

        columns = self.shown
        body = [[typeset(column.cell(row), bool(column.form)) for column in columns] for row in self.rows]
        head, *lines = (" & ".join(cells) + r" \\" for cells in ([typeset(each.title) for each in columns], *body))
        sides = "".join("r" if column.form else "l" for column in columns)
        parts = [f"% {plain(self.title)}", rf"\begin{{tabular}}{{{sides}}}", r"\toprule", head, r"\midrule", *lines]
        return "\n".join([*parts, r"\bottomrule", r"\end{tabular}", ""])


def as_text(columns: Sequence[Column], rows: Sequence[Row]) -> str:
    """Aligned columns for a terminal. Nothing is cut to fit, and no cell is read as markup."""
    from rich import console, table

    layout = table.Table(box=None, pad_edge=False)
    for column in columns:
        layout.add_column(plain(column.title), justify="right" if column.form else "left", no_wrap=True)
    for row in rows:
        layout.add_row(*(column.cell(row) for column in columns))
    text = io.StringIO()
    settings = {"color_system": None, "markup": False, "emoji": False, "highlight": False, "force_jupyter": False}
    console.Console(file=text, width=1 << 16, height=1, **settings).print(layout)  # type: ignore[arg-type]
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def as_csv(rows: Sequence[Row]) -> str:
    """All columns but the confusion matrices, which only the JSON holds."""
    text = io.StringIO()
    keys = dict.fromkeys(key for row in rows for key in row if not key.startswith("confusion"))
    writer = csv.DictWriter(text, list(keys), extrasaction="ignore")
    writer.writeheader()
    for row in rows:
        # A spreadsheet would run text that begins like a formula.
        risky = {key for key, value in row.items() if isinstance(value, str) and value.lstrip()[:1] in tuple("=+-@")}
        writer.writerow({key: f"'{value}" if key in risky else value for key, value in row.items()})
    return text.getvalue()
