import json
from pathlib import Path
from typing import Any

import click

from gr_fhadv.cli import options
from gr_fhadv.errors import plain


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        value = ", ".join(f"{key}: {item}" for key, item in value.items() if item is not None)
    return "yes" if value is True else f"{value:.12g}" if isinstance(value, float) else plain(value)


@click.command()
@click.argument("rec", type=options.PATH)
@options.as_json
@click.option("--verify", is_flag=True, help="Read all samples and check them against core:sha512.")
@options.one_recording
def info(rec: Path, as_json: bool, **choices: Any) -> None:
    """Describe the recordings in a file or folder."""
    from gr_fhadv.recording.summary import summarise

    failed = False
    for facts in summarise(rec, **choices):
        if isinstance(facts, str):
            failed = True
            click.echo(f"Error: {facts}", err=True)
        elif as_json:
            click.echo(json.dumps(facts))
        else:
            lines = [
                f"{key.replace('_', ' '):20}{_shown(value)}\n" for key, value in facts.items() if value is not None
            ]
            click.echo("".join(lines))
    if failed:
        raise click.exceptions.Exit(1)
