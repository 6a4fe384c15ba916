from pathlib import Path
from typing import Any

import click

from gr_fhadv.cli import options


@click.command()
@click.argument("rec", type=options.PATH, required=False)
@click.option("--class", "signal_class", metavar="K", help="The true class's number or name.")
@click.option("--start", type=int, default=0, help="The first sample to label.")
@click.option("--count", type=int, help="How many samples.  [default: to the end]")
@click.option("--csv", "table", type=options.PATH, help="A table of file, class, and optionally start and count.")
@options.plan
@options.reading
@options.force
def label(
    rec: Path | None,
    signal_class: str | None,
    start: int,
    count: int | None,
    table: Path | None,
    plan: Path | None,
    force: bool,
    **reading: Any,
) -> None:
    """Put true classes on captures, to train or evaluate on them."""
    from gr_fhadv.recording.annotate import label_recordings, parse_class, read_label_table
    from gr_fhadv.waveform.plan import HopPlan

    hop_plan = HopPlan.load(plan)
    if table and not rec and not signal_class:
        labels = read_label_table(table, hop_plan)
    elif rec and signal_class and not table:
        labels = {rec: [(start, count, parse_class(signal_class, hop_plan))]}
    else:
        raise click.UsageError("give either REC and --class, or --csv")
    for recording, bursts in label_recordings(labels, hop_plan, force, **reading):
        for burst in bursts:
            click.echo(f"{recording.name}: class {burst.label} for {burst.count} samples from {burst.start}")
