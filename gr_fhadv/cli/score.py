import json
from pathlib import Path
from typing import Any

import click

from gr_fhadv.cli import options
from gr_fhadv.cli.output import print_table
from gr_fhadv.errors import plain
from gr_fhadv.reports.tables import Column

_COLUMNS = (
    Column("Condition", "condition"),
    Column("Bursts", "bursts", "d"),
    Column("Lost", "bursts_lost", "d"),
    Column("Bad CRC", "crc_failed", "d"),
    Column("BER", "ber", ".2g"),
    Column("Windows", "windows", "d"),
    Column("Wrong", "wrong", ".1%"),
    Column("Null", "no_signal", "d"),
    Column("Clipped", "clipped", ".2%"),
    Column("SNR dB", "snr_db", ".1f"),
)


@click.command()
@click.argument("rx", type=options.PATH)
@click.option(
    "--sent", type=options.PATH, required=True, metavar="TX", help="The transmitter's record of what it sent."
)
@options.model
@options.as_json
@options.key
@options.origin
@options.one_recording
@options.device
def score(
    rx: Path, sent: Path, model: str, as_json: bool, key: str, origin: float | None, device: str, **reading: Any
) -> None:
    """Score a capture against what was sent."""
    from gr_fhadv.recording.reader import open_recording

    received, record = open_recording(rx, **reading), open_recording(sent)

    from gr_fhadv.evaluation.score import score_capture
    from gr_fhadv.models.store import load_model

    rows, offset = score_capture(received, record, load_model(model, device), key, origin)
    if as_json:
        click.echo("\n".join(json.dumps(row | {"offset_hz": offset}) for row in rows))
        return
    print_table(_COLUMNS, rows)
    click.echo(f"\nSNR is over the plan's whole sample rate. A carrier offset of {round(offset)} Hz was taken out.")
    for row in rows:
        click.echo(f"\n{plain(row['condition'])}: windows (bursts, by vote) of each true class in each verdict")
        names = [*map(str, range(len(row["confusion_by_window"]))), "null"]
        matrix = [
            {"true": truth} | {name: f"{w} ({b})" for name, w, b in zip(names, windows, bursts, strict=True)}
            for truth, (windows, bursts) in enumerate(
                zip(row["confusion_by_window"], row["confusion_by_burst"], strict=True)
            )
        ]
        print_table([Column("True", "true", "d"), *(Column(name, name, "s") for name in names)], matrix)
