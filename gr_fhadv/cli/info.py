import json
from collections import Counter
from pathlib import Path
from typing import Any

import click

from gr_fhadv.cli import options
from gr_fhadv.errors import plain


@click.command()
@click.argument("rec", type=options.PATH)
@options.as_json
@options.one_recording
def info(rec: Path, as_json: bool, select: str | None, channel: int | None, **reading: Any) -> None:
    """Describe the recordings in a file or folder."""
    from gr_fhadv.recording.metadata import PREDICTED_CLASS
    from gr_fhadv.recording.reader import open_recording, open_recordings

    reading["channel"] = channel or 0
    for recording in [open_recording(rec, select=select, **reading)] if select else open_recordings(rec, **reading):
        first = recording.stretches[0] if recording.count else None
        facts = {
            "name": recording.name,
            "description": recording.fields.get("core:description"),
            "datatype": recording.datatype.name,
            "sample_rate": recording.sample_rate,
            "samples": recording.count,
            "seconds": recording.count / recording.sample_rate,
            "channels": recording.channels,
            "frequency": first and first.capture.get("core:frequency"),
            "origin": first and first.origin,
            "captures": len(recording.captures),
            "unbroken_stretches": len(recording.stretches),
            "annotations": len(recording.annotations),
            "bursts_by_class": dict(sorted(Counter(burst.label for burst in recording.bursts).items())) or None,
            "verdicts": sum(PREDICTED_CLASS in entry for entry in recording.annotations),
            "snr_db": recording.fields.get("fhadv:snr_db"),
            "attack": recording.fields.get("fhadv:attack"),
        }
        if as_json:
            click.echo(json.dumps(facts))
            continue
        for name, value in facts.items():
            if isinstance(value, dict):
                value = ", ".join(f"{key}: {item}" for key, item in value.items() if item is not None)
            if value is not None:
                click.echo(
                    f"{name.replace('_', ' '):20}{f'{value:.10g}' if isinstance(value, float) else plain(value)}"
                )
        click.echo()
