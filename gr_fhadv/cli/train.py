import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from gr_fhadv.attacks.names import DEFAULT_PSR_DB
from gr_fhadv.cli import options
from gr_fhadv.cli.output import progress_bar
from gr_fhadv.models.names import NETWORK_NAMES


@click.command()
@click.argument("out", type=options.PATH)
@click.argument("captures", type=options.PATH, nargs=-1)
@click.option("--model", default="compact", help=f"{', '.join(NETWORK_NAMES)} or file.py:function.")
@click.option("--from", "start", metavar="MODEL", help="Fine-tune this trained model instead.")
@click.option("--paper-data", is_flag=True, help="Use the paper's dataset, not endless varied signals.")
@click.option("--adversarial", is_flag=True, help="Train on attacked windows too.")
@click.option("--generator", is_flag=True, help="Train a perturbation generator against the trained --model.")
@click.option(
    "--psr", type=options.NUMBER, default=DEFAULT_PSR_DB, metavar="DB", help="For --adversarial and --generator."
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
@options.force
def train(
    out: Path,
    captures: tuple[Path, ...],
    model: str,
    start: str | None,
    paper_data: bool,
    adversarial: bool,
    generator: bool,
    psr: float,
    plan: Path | None,
    origin: float | None,
    device: str,
    force: bool,
    **others: Any,
) -> None:
    """Train on generated signals, or on labelled CAPTURES.

    Run the same command again to resume from OUT.checkpoint. With --generator the defaults are
    one-cycle at 0.005, 44 epochs of 512 and a batch of 4.
    """
    from gr_fhadv.attacks.methods.generator import save_generator
    from gr_fhadv.datasets.splits import choose_data
    from gr_fhadv.distributed import Team
    from gr_fhadv.errors import require
    from gr_fhadv.files import check_writable
    from gr_fhadv.models.store import load_model, save_model
    from gr_fhadv.recording.reader import open_recordings
    from gr_fhadv.training import generator as generators
    from gr_fhadv.training.adversarial import hardening
    from gr_fhadv.training.classifier import starting_model, train_classifier
    from gr_fhadv.training.loop import Recipe
    from gr_fhadv.waveform.plan import HopPlan

    require(not (generator and (captures or start or paper_data or adversarial)), "--generator takes only a --model")
    require(not (captures and paper_data), "give captures or --paper-data, not both")
    reading = {name: others.pop(name) for name in ("rate", "datatype", "channel")}
    recordings = [recording for path in captures for recording in open_recordings(path, **reading)]
    team, checkpoint = Team(device), Path(f"{out}.checkpoint")
    sources = [
        Path(str(name).rpartition(".py:")[0] + ".py" if ".py:" in str(name) else name)
        for name in (model, start, plan)
        if name
    ]
    inputs = [*sources, *(file for each in recordings for file in each.stored.files)]
    check_writable([out] if team.leads else [], force, inputs)
    out.parent.mkdir(parents=True, exist_ok=True)
    others["rate"] = others.pop("learning_rate")
    given = {name: value for name, value in others.items() if value is not None}
    hop_plan = HopPlan.load(plan) if plan else next((each.plan for each in recordings if each.plan), None)
    command = {"command": shlex.join(["fhadv", *sys.argv[1:]])}
    with progress_bar(team.leads) as progress:
        shared: dict[str, Any] = {"checkpoint": checkpoint, "device": device, "progress": progress}
        if generator:
            made = generators.train_generator(
                load_model(model), hop_plan, replace(generators.RECIPE, **given), psr_db=psr, **shared
            )
            made.info |= command
            result = f"it evades {model} in {made.info['validation_evasion']:.1%} of validation windows"
            if team.leads:
                save_generator(made, out)
        else:
            recipe = Recipe(**given)
            network = starting_model(model, start, hop_plan or HopPlan(), recipe.seed)
            data = choose_data(network, hop_plan, recordings, paper_data, recipe.seed, origin)
            train_classifier(network, data, recipe, harden=hardening(psr) if adversarial else None, **shared)
            network.info |= command
            result = f"validation accuracy {network.info['validation_accuracy']:.1%} ({data.description})"
            if team.leads:
                save_model(network, out)
    if team.leads:
        checkpoint.unlink()
        click.echo(f"Wrote {out}: {result}")
