import json
from pathlib import Path
from typing import Any

import click

from gr_fhadv.cli import options
from gr_fhadv.cli.output import print_table
from gr_fhadv.errors import plain
from gr_fhadv.evaluation.rows import Row
from gr_fhadv.reports.tables import Column

_LINK = (
    Column("Condition", "condition"),
    Column("Sent", "bursts", "d"),
    Column("Received", "bursts_received", "d"),
    Column("Lost", "bursts_lost", "d"),
    Column("Not scorable", "bursts_not_scorable", "d"),
    Column("Bad CRC", "crc_failed", "d"),
    Column("BER", "ber", ".2g"),
    Column("Clipped", "clipped", ".2%"),
    Column("SNR dB", "snr_db", ".1f"),
)
_VERDICTS = (
    Column("Condition", "condition"),
    Column("Windows", "windows", "d"),
    Column("Wrong", "wrong", ".1%"),
    Column("No signal", "no_signal", "d"),
    Column("Foreign", "foreign", "d"),
)


def _print_confusion(row: Row) -> None:
    click.echo(f"\n{plain(row['condition'])}: windows (bursts, by vote) of each true class in each verdict")
    names = [*map(str, range(len(row["confusion_by_window"]))), "null"]
    matrix = [
        {"true": truth} | {name: f"{w} ({b})" for name, w, b in zip(names, windows, bursts, strict=True)}
        for truth, (windows, bursts) in enumerate(
            zip(row["confusion_by_window"], row["confusion_by_burst"], strict=True)
        )
    ]
    print_table([Column("True", "true", "d"), *(Column(name, name, "s") for name in names)], matrix)


@click.command()
@click.argument("rx", type=options.PATH)
@click.option(
    "--sent", type=options.PATH, required=True, metavar="TX", help="The transmitter's record of what it sent."
)
@click.option(
    "--correct-offset",
    is_flag=True,
    help="Take the carrier offset out before classifying, which an adversary without the key cannot.",
)
@options.model
@options.as_json
@options.key
@options.plan
@options.origin
@options.one_recording
@options.device
def score(
    rx: Path,
    sent: Path,
    correct_offset: bool,
    model: str,
    as_json: bool,
    key: str,
    plan: Path | None,
    origin: float | None,
    device: str,
    **reading: Any,
) -> None:
    """Score a capture against what was sent."""
    from gr_fhadv.recording.reader import open_recording

    received, record = open_recording(rx, **reading), open_recording(sent)

    from gr_fhadv.evaluation.score import score_capture
    from gr_fhadv.models.store import load_model

    rows, offset = score_capture(received, record, load_model(model, device), key, origin, correct_offset, plan)
    if as_json:
        click.echo(
            "\n".join(json.dumps(row | {"offset_hz": offset, "offset_corrected": correct_offset}) for row in rows)
        )
        return
    print_table(_LINK, rows)
    click.echo("SNR is over the plan's whole sample rate.")
    if rows[0]["gaps"] or rows[0]["untold_gaps"]:
        click.echo(
            f"The capture marks {rows[0]['gaps']} gap(s), and the bursts' spacing shows {rows[0]['untold_gaps']} more. "
            "A burst that one may have hit is not scorable."
        )
    if outside := sum(row["bursts_out_of_band"] for row in rows):
        click.echo(f"{outside} burst(s) are not scorable because the capture does not hold their band.")
    click.echo()
    print_table(_VERDICTS, rows)
    click.echo(f"The carrier offset of {round(offset)} Hz was {'taken out' if correct_offset else 'left in'}.")
    for row in rows:
        _print_confusion(row)
