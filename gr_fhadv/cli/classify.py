import json
from collections import Counter
from pathlib import Path
from typing import Any

import click

from gr_fhadv.cli import options
from gr_fhadv.cli.output import print_table
from gr_fhadv.reports.tables import Column

_COLUMNS = (
    Column("Class", "label"),
    Column("Name", "name"),
    Column("Windows", "windows", "d"),
    Column("Share", "share", ".1%"),
)


@click.command()
@click.argument("rec", type=options.PATH)
@options.model
@options.as_json
@click.option("--annotate", is_flag=True, help="Add the verdicts to the recording's metadata.")
@options.origin
@click.option(
    "--offset", type=options.NUMBER, default=0.0, metavar="HZ", help="A carrier error to take out; see `receive`."
)
@click.option("--no-detector", is_flag=True, help="Give every window a class, with or without a signal.")
@options.one_recording
@options.device
@options.force
def classify(
    rec: Path,
    model: str,
    as_json: bool,
    annotate: bool,
    origin: float | None,
    offset: float,
    no_detector: bool,
    device: str,
    force: bool,
    **reading: Any,
) -> None:
    """Give a verdict on each window of a recording."""
    from gr_fhadv.recording.reader import open_recording

    recording = open_recording(rec, **reading)  # a bad file is refused before torch loads

    from gr_fhadv.models.annotation import VerdictNotes
    from gr_fhadv.models.classifier import classify_recording
    from gr_fhadv.models.plans import shares_classes
    from gr_fhadv.models.store import load_model
    from gr_fhadv.waveform.stream import BurstIndex

    network = load_model(model, device)
    notes = VerdictNotes(recording, network, origin, force) if annotate else None
    comparable = recording.plan is None or shares_classes(network, recording.plan)
    truth, labels, outcomes = (
        BurstIndex(recording.bursts if comparable else ()),
        Counter[int | None](),
        Counter[str](),
    )
    for verdict in classify_recording(recording, network, origin, not no_detector, offset):
        if as_json:
            click.echo(json.dumps(verdict.to_json()))
        if notes:
            notes.add(verdict)
        labels[verdict.label] += 1
        if burst := truth.filling(verdict.sample_start, verdict.sample_start + verdict.sample_count):
            outcomes["null" if verdict.label is None else "right" if verdict.label == burst.label else "wrong"] += 1
    if notes:
        notes.save()
    if as_json:
        return
    names = [*enumerate(network.labels), (None, "no signal")]
    rows = [
        {"label": label, "name": name, "windows": labels[label], "share": labels[label] / labels.total()}
        for label, name in names
    ]
    print_table(_COLUMNS, rows)
    if outcomes:
        click.echo(
            f"Of {outcomes.total()} windows that a labelled burst fills: {outcomes['right']} right, "
            f"{outcomes['wrong']} wrong, {outcomes['null']} no signal."
        )
