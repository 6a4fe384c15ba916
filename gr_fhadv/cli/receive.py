import json
import statistics
from pathlib import Path
from typing import Any

import click

from gr_fhadv.cli import options


@click.command()
@click.argument("rec", type=options.PATH)
@options.as_json
@click.option("--payload", type=options.PATH, help="Write the payloads whose CRC holds to this file.")
@options.key
@options.plan
@options.origin
@options.one_recording
@options.force
def receive(
    rec: Path,
    as_json: bool,
    payload: Path | None,
    key: str,
    plan: Path | None,
    origin: float | None,
    force: bool,
    **reading: Any,
) -> None:
    """Dehop, demodulate and check the bursts in a recording."""
    from gr_fhadv.evaluation.reception import receive_recording
    from gr_fhadv.files import check_writable, write_atomically
    from gr_fhadv.recording.reader import open_recording
    from gr_fhadv.waveform.plan import HopPlan
    from gr_fhadv.waveform.receiver import LinkTally

    recording = open_recording(rec, **reading)
    check_writable([payload] if payload else [], force, recording.stored.files)
    packets = []
    for packet in receive_recording(recording, HopPlan.load(plan) if plan else None, key, origin):
        packets.append(packet)
        if as_json:
            click.echo(json.dumps(packet.to_json()))
    if not packets:
        raise click.ClickException(f"no whole burst found in {recording.name}; check --key, --origin and --plan")
    if payload:
        write_atomically(payload, b"".join(packet.payload for packet in packets if packet.crc_ok))
    tally = LinkTally().add(packets)
    ber = (
        "unknown (not the test pattern)"
        if tally.ber is None
        else f"{tally.ber:.2g} ({tally.bit_errors} of {tally.bits} bits)"
    )
    offset = round(statistics.median(packet.offset_hz for packet in packets))
    summary = f"{tally.bursts} bursts, {tally.crc_ok} with a good CRC, {tally.lost} lost between them; BER {ber}"
    click.echo(f"{summary}; carrier offset {offset} Hz", err=as_json)
