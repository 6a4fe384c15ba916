"""Rows of results as text cells and as CSV."""

import csv
import io
from collections.abc import Sequence
from typing import NamedTuple

from gr_fhadv.evaluation.rows import Row


class Column(NamedTuple):
    """`key` picks a row's value, and `form` is its format specification."""

    title: str
    key: str
    form: str = ""

    def cell(self, row: Row) -> str:
        value = row.get(self.key)
        return "-" if value is None else value if isinstance(value, str) else format(value, self.form)

    def interval(self, row: Row) -> str:
        low, high = row.get(f"{self.key}_low"), row.get(f"{self.key}_high")
        return "" if low is None else f"{low:{self.form}} to {high:{self.form}}"


class Table(NamedTuple):
    title: str
    columns: Sequence[Column]
    rows: Sequence[Row]
    note: str = ""


def as_csv(rows: Sequence[Row]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    for row in rows:
        # A spreadsheet would run text that begins like a formula.
        risky = {key for key, value in row.items() if isinstance(value, str) and value.lstrip()[:1] in tuple("=+-@")}
        writer.writerow({key: f"'{value}" if key in risky else value for key, value in row.items()})
    return text.getvalue()
