import shlex
import sys
from pathlib import Path
from typing import Any

import click

from gr_fhadv.cli import options
from gr_fhadv.cli.evaluate import class_names
from gr_fhadv.cli.output import leads, progress_bar
from gr_fhadv.models.names import NETWORK_NAMES


@click.command()
@click.argument("out", type=options.PATH)
@click.argument("data", type=options.PATH, nargs=-1)
@click.option("--model", help=f"{', '.join(NETWORK_NAMES)} or file.py:function.  [default: compact]")
@click.option("--from", "start", metavar="MODEL", help="Fine-tune this trained model instead.")
@class_names
@click.option("--paper-data", is_flag=True, help="Use the paper's dataset, not endless varied signals.")
@click.option("--adversarial", is_flag=True, help="Train on attacked windows too.")
@click.option("--generator", is_flag=True, help="Train a perturbation generator against the trained --model.")
@click.option(
    "--psr", "psr_db", type=options.NUMBER, metavar="DB", help="For --adversarial and --generator.  [default: -10]"
)
@click.option("--schedule", type=click.Choice(["plateau", "one-cycle"]), help="[default: the paper's, plateau]")
@click.option("--learning-rate", type=options.NUMBER, help="[default: 0.001]")
@click.option("--epochs", type=options.COUNT, help="The most to run.  [default: 500]")
@click.option("--epoch-windows", type=options.COUNT, help="Windows between evaluations.  [default: 4096]")
@click.option("--batch", type=options.COUNT, help="[default: 32]")
@click.option("--patience", type=options.COUNT, help="Evaluations without gain before it stops.  [default: 12]")
@options.plan
@options.origin
@options.reading
@options.device
@options.seed
@click.option("--force", is_flag=True, help="Start afresh, and replace OUT.")
def train(out: Path, data: tuple[Path, ...], model: str | None, **given: Any) -> None:
    """Train on generated signals, or on DATA: labelled captures, or one .npz or HDF5 file.

    Run the same command again, without --force, to resume from OUT.checkpoint. With --generator the defaults are
    one-cycle at 0.005, 44 epochs of 512 and a batch of 4.
    """
    from gr_fhadv.studies.training import train

    reading = {name: given.pop(name) for name in options.READING}
    command = {"command": shlex.join(["fhadv", *sys.argv[1:]])}
    with progress_bar(leads()) as progress:
        info = train(model, data, out=out, reading=reading, info=command, progress=progress, **given).info
    if leads() and given["generator"]:
        click.echo(f"Wrote {out}: it evades {info['model']} in {info['validation_evasion']:.1%} of validation windows")
    elif leads():
        click.echo(f"Wrote {out}: validation accuracy {info['validation_accuracy']:.1%} ({info['data']})")
