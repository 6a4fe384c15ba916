"""One self-contained HTML page, with the same rows beside it as CSV and JSON."""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

from gr_fhadv import __version__
from gr_fhadv.evaluation.rows import Row
from gr_fhadv.files import write_atomically
from gr_fhadv.reports.tables import Table, as_csv

RESULTS_FORMAT = 1
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 1200px; margin: 2em auto;
       padding: 0 1em }
h2 { font-size: 1.15em; margin: 2em 0 .3em }
p { max-width: 52em; color: #444; margin: .3em 0 .7em }
img { max-width: 100% }
.wide { overflow-x: auto }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: .3em .7em; border-bottom: 1px solid #ddd; text-align: right; vertical-align: top }
td { white-space: nowrap }
th { border-bottom: 2px solid #999; vertical-align: bottom }
.text { text-align: left }
small { display: block; color: #666 }
"""


class Picture(NamedTuple):
    title: str
    png: bytes
    note: str = ""
    file: str = ""  # if given, also saved under this name


def _table(table: Table) -> str:
    sides = ["" if column.form else ' class="text"' for column in table.columns]
    head = "".join(f"<th{side}>{escape(c.title)}</th>" for c, side in zip(table.columns, sides, strict=True))
    body = ""
    for row in table.rows:
        cells = [(escape(c.cell(row)), escape(c.interval(row))) for c in table.columns]
        body += "<tr>" + "".join(
            f"<td{side}>{a}<small>{b}</small></td>" for (a, b), side in zip(cells, sides, strict=True)
        )
        body += "</tr>\n"
    return f'<div class="wide"><table><tr>{head}</tr>\n{body}</table></div>'


@dataclass
class Report:
    title: str
    introduction: str
    sections: Sequence[Table | Picture]
    rows: Sequence[Row]

    def html(self) -> str:
        parts = [f"<h1>{escape(self.title)}</h1><p>{escape(self.introduction)}</p>"]
        for section in self.sections:
            parts.append(f"<h2>{escape(section.title)}</h2><p>{escape(section.note)}</p>")
            if isinstance(section, Table):
                parts.append(_table(section))
            else:
                source = f"data:image/png;base64,{base64.b64encode(section.png).decode()}"
                parts.append(f'<img alt="{escape(section.title)}" src="{source}">')
        head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        head += f"<title>{escape(self.title)}</title><style>{_STYLE}</style>"
        body = "\n".join([*parts, f"<p>gr-fhadv {__version__}</p>"])
        return f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n{body}</body></html>\n'

    def save(self, folder: Path, settings: dict[str, Any]) -> None:
        results = {"format": RESULTS_FORMAT, "version": __version__, "settings": settings, "rows": self.rows}
        write_atomically(folder / "results.json", json.dumps(results, indent=1, default=str))
        write_atomically(folder / "results.csv", as_csv(self.rows))
        write_atomically(folder / "report.html", self.html())
        for section in self.sections:
            if isinstance(section, Picture) and section.file:
                write_atomically(folder / section.file, section.png)
