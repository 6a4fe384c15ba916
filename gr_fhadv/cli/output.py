"""Tables and progress bars for a terminal."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from gr_fhadv.evaluation.rows import Row
from gr_fhadv.progress import Progress, no_progress
from gr_fhadv.reports.tables import Column, as_text


def print_table(columns: Sequence[Column], rows: Sequence[Row]) -> None:
    click.echo(as_text(columns, rows))


def leads() -> bool:
    """Whether this process is the one that prints: under torchrun, the first."""
    return os.environ.get("RANK", "0") == "0"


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
