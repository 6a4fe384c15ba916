from pathlib import Path
from typing import Any

import click

from gr_fhadv.attacks.registry import DEFAULT_PSR_DB
from gr_fhadv.cli import options
from gr_fhadv.cli.output import leads, progress_bar


@click.command()
@click.argument("out", type=options.PATH)
@options.model
@click.option("--patterns", type=options.COUNT, default=4, help="For each class, as the transmitter's --patterns.")
@click.option(
    "--psr", "psr_db", type=options.NUMBER, default=DEFAULT_PSR_DB, metavar="DB", help="The power to optimise for."
)
@options.key
@options.plan
@click.option("--steps", type=options.COUNT, help="The most for each pattern.  [default: 1400]")
@options.device
@options.seed
@click.option("--force", is_flag=True, help="Start afresh, and replace OUT.")
def prepare(out: Path, model: str, steps: int | None, **given: Any) -> None:
    """Optimise BPNT-JSMA ahead for recurring hop patterns, so that `--method prepared` can send it live.

    Run the same command again, without --force, to resume from OUT.checkpoint.
    """
    from gr_fhadv.evaluation.preparing import STEPS
    from gr_fhadv.studies.preparation import prepare

    with progress_bar(leads()) as progress:
        made = prepare(model, out, steps=steps or STEPS, progress=progress, **given)
    if leads():
        click.echo(
            f"Wrote {out}: {made.patterns} patterns of {len(made.plan.classes)} classes against {made.info['model']}. "
            f"Send with --patterns {made.patterns}, and attack with --method prepared --prepared {out}"
        )
