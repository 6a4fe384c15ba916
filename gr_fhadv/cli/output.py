"""Tables and progress bars for a terminal."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from gr_fhadv.errors import plain
from gr_fhadv.evaluation.rows import Row
from gr_fhadv.progress import Progress, no_progress
from gr_fhadv.reports.tables import Column


def print_table(columns: Sequence[Column], rows: Sequence[Row]) -> None:
    lines = [[column.title for column in columns], *([plain(column.cell(row)) for column in columns] for row in rows)]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(line, widths, columns, strict=True)
        click.echo(
            "  ".join(text.rjust(width) if column.form else text.ljust(width) for text, width, column in cells).rstrip()
        )


@contextmanager
def progress_bar(shown: bool = True) -> Iterator[Progress]:
    """On standard error: a bar on a terminal, and otherwise a line whenever the remark changes."""
    if not shown:
        yield no_progress
    elif sys.stderr.isatty():
        from rich import progress
        from rich.console import Console

        columns = (progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeRemainingColumn())
        remark = progress.TextColumn("{task.description}", markup=False)
        with progress.Progress(*columns, remark, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("starting", total=None)
            yield lambda done, total, text: bar.update(task, completed=done, total=total, description=text)
    else:
        said = [""]

        def line(done: int, total: int, text: str) -> None:
            if text != said[0]:
                said[0] = text
                click.echo(f"{text} ...", err=True)

        yield line
