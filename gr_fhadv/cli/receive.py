import json
from pathlib import Path
from typing import Any

import click

from gr_fhadv.cli import options
from gr_fhadv.errors import require


@click.command()
@click.argument("rec", type=options.PATH)
@options.as_json
@click.option("--payload", type=options.PATH, help="Write the payloads to this file, unless some were lost.")
@click.option("--partial", is_flag=True, help="Write the intact payloads even then; the exit status is still 1.")
@options.key
@options.plan
@options.origin
@options.one_recording
@options.force
def receive(
    rec: Path,
    as_json: bool,
    payload: Path | None,
    partial: bool,
    key: str,
    plan: Path | None,
    origin: float | None,
    force: bool,
    **reading: Any,
) -> None:
    """Dehop, demodulate and check the bursts in a recording."""
    from gr_fhadv.evaluation.reception import Reception
    from gr_fhadv.files import guard, write_atomically
    from gr_fhadv.recording.reader import open_recording

    require(payload or not partial, "--partial needs --payload")
    recording = open_recording(rec, **reading)
    guard([payload], [recording, plan], force)
    reception = Reception(recording, plan, key, origin)
    for packet in reception:
        if as_json:
            click.echo(json.dumps(packet.to_json()))
    require(reception.packets, f"no whole burst found in {recording.name}; check --key, --origin and --plan")
    click.echo(reception.summary(), err=as_json)
    if payload:
        holes = reception.holes()
        if partial or not holes:
            write_atomically(payload, reception.payload())
        outcome = "lacks the lost bytes" if partial else "was not written; --partial writes the rest"
        more = f" and {len(holes) - 3} more" if len(holes) > 3 else ""
        require(not holes, f"data was lost ({'; '.join(holes[:3])}{more}), so {payload} {outcome}")
        if reception.ends_inside_burst:
            click.echo(f"{recording.name} ends inside a burst, so {payload} stops before that one", err=True)
