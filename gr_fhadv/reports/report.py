"""A study's results: rows, tables and figures, and the files that hold them."""

import base64
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2

from gr_fhadv import __version__
from gr_fhadv.errors import plain, require
from gr_fhadv.evaluation.rows import Row
from gr_fhadv.files import guard, real_path, write_together
from gr_fhadv.reports.style import FORMATS, rendered
from gr_fhadv.reports.tables import Table, as_csv, as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RESULTS_FORMAT = 1
RESULTS, MAIN_FILES = "results.json", ("results.json", "results.csv", "report.html")


class Picture(NamedTuple):
    """name: its key in a report, and its files' stem. draw: makes the figure, when it is wanted."""

    name: str
    title: str
    draw: Callable[[], "Figure"]
    note: str = ""


def file_names(tables: Sequence[str], figures: Sequence[str]) -> list[str]:
    """The files of a report with tables and figures of these names."""
    return [*MAIN_FILES, *(f"{name}.tex" for name in tables), *(f"{name}.{end}" for name in figures for end in FORMATS)]


@dataclass(repr=False)
class Report:
    """What `gr_fhadv.evaluate` returns. Printing it shows the main tables and the warnings.

    rows: the measurements, as in results.json; `pandas.DataFrame(report.rows)` takes them.
    warnings: what a reader must know before trusting them. settings: those of the run.
    """

    title: str
    introduction: str
    sections: Sequence[Table | Picture]
    rows: Sequence[Row]
    warnings: Sequence[str] = ()
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def tables(self) -> dict[str, Table]:
        """By name. Each has `rows` and `latex()`."""
        return {section.name: section for section in self.sections if isinstance(section, Table)}

    @property
    def figure_names(self) -> list[str]:
        """What `figure` can draw."""
        return [section.name for section in self.sections if isinstance(section, Picture)]

    def figure(self, name: str) -> "Figure":
        """One of the report's figures as a new matplotlib figure, to change or save."""
        require(name in self.figure_names, f"this report has no figure '{name}', only {', '.join(self.figure_names)}")
        return next(each for each in self.sections if isinstance(each, Picture) and each.name == name).draw()

    def __repr__(self) -> str:
        printed = [table for table in self.tables.values() if table.printed]
        parts = [f"{self.title}: {table.title}\n{as_text(table.shown, table.rows)}" for table in printed]
        return "\n\n".join(filter(None, [*parts, "\n".join(f"Warning: {plain(text)}" for text in self.warnings)]))

    def contents(self) -> dict[str, bytes | str]:
        """Every file of the report, by name."""
        files: dict[str, bytes | str] = {f"{name}.tex": table.latex() for name, table in self.tables.items()}
        images = {}
        for name in self.figure_names:
            forms = rendered(self.figure(name))
            files |= {f"{name}.{end}": content for end, content in forms.items()}
            images[name] = base64.b64encode(forms["png"]).decode()
        source = (resources.files("gr_fhadv.reports") / "report.html").read_text("utf-8")
        page = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        files["report.html"] = page.render(report=self, images=images, version=__version__)
        files["results.csv"] = as_csv(self.rows)
        results = {"format": RESULTS_FORMAT, "version": __version__, "settings": self.settings}
        results |= {"warnings": self.warnings, "files": sorted(files), "rows": self.rows}
        return files | {RESULTS: json.dumps(results, indent=1, default=str)}

    def save(self, folder: str | Path, force: bool = False) -> None:
        """Write report.html, results.json and results.csv, each figure as PDF, SVG and PNG, and each table as LaTeX.

        force: replace a report that is there, and remove those of its files that this one does not have.
        """
        folder = real_path(folder)
        contents = {folder / name: content for name, content in self.contents().items()}
        guard(contents, force=force)
        earlier = listed_files(folder)
        write_together(contents)
        for file in set(earlier) - set(contents):
            file.unlink()


def listed_files(folder: Path) -> list[Path]:
    """The files of the report that is in `folder`, as its results.json lists them."""
    try:
        names = json.loads((folder / RESULTS).read_bytes())["files"]
        return [file for file in folder.iterdir() if file.name in (*names, RESULTS)]
    except (OSError, ValueError, KeyError, TypeError):
        return []
