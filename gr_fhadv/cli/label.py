from pathlib import Path
from typing import Any

import click

from gr_fhadv.cli import options
from gr_fhadv.errors import plain, require


@click.command()
@click.argument("rec", type=options.PATH, required=False)
@click.option("--class", "signal_class", metavar="K", help="The true class's number or name.")
@click.option("--start", type=int, help="The first sample to label.  [default: 0]")
@click.option("--count", type=int, help="How many samples.  [default: to the end]")
@click.option(
    "--csv",
    "table",
    type=options.PATH,
    help="A table of file, class, and optionally start, count or end, snr, comment.",
)
@options.plan
@click.option("--model", help=f"Use this model's classes: {options.MODEL_HELP}")
@options.origin
@options.reading
@options.force
def label(
    rec: Path | None,
    signal_class: str | None,
    start: int | None,
    count: int | None,
    table: Path | None,
    plan: Path | None,
    model: str | None,
    **others: Any,
) -> None:
    """Put true classes on captures, to train or evaluate on them."""
    from gr_fhadv.files import reference_files
    from gr_fhadv.recording.label_table import read_label_table
    from gr_fhadv.recording.labels import Label, label_recordings
    from gr_fhadv.waveform.plan import HopPlan

    if table and not rec and not signal_class:
        require(start is None and count is None, "with --csv, give start and count as columns, not --start or --count")
        labels = read_label_table(table)
    elif rec and signal_class and not table:
        labels = {rec: [Label(signal_class, start or 0, count)]}
    else:
        raise click.UsageError("give either REC and --class, or --csv")
    require(not (plan and model), "give --plan or --model, not both: each names the classes")
    hop_plan, names = HopPlan.load(plan) if plan else None, None
    if model:
        from gr_fhadv.models.store import load_model

        network = load_model(model)
        hop_plan, names = network.plan, network.labels
    reads = [table, plan, *reference_files(model)]
    for recording, bursts in label_recordings(labels, hop_plan, names=names, reads=reads, **others):
        for burst in bursts:
            click.echo(f"{plain(recording.name)}: class {burst.label} for {burst.count} samples from {burst.start}")
