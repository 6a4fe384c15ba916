from pathlib import Path

import click

from gr_fhadv.cli import options
from gr_fhadv.cli.output import progress_bar


@click.command()
@click.argument("out", type=options.PATH)
@click.option("--datatype", type=click.Choice(["cf32", "ci16"]), default="cf32", help="ci16 takes half the space.")
@click.option("--windows", type=click.IntRange(10, 10**9), default=400, help="For each class at each SNR.")
@click.option("--dry-run", is_flag=True, help="Only say how large it would be.")
@options.plan
@options.seed
@click.option("--force", is_flag=True, help="Remove the shards that are there, and start afresh.")
def dataset(out: Path, datatype: str, windows: int, dry_run: bool, plan: Path | None, seed: int, force: bool) -> None:
    """Write the paper's dataset as SigMF; a broken run resumes."""
    from gr_fhadv.datasets.shards import PaperDataset

    data = PaperDataset(plan, seed, windows, f"{datatype}_le")
    hint = " (--datatype ci16 halves that)" if datatype == "cf32" else ""
    click.echo(
        f"{data.count} windows, {data.size / 1e9:.3g} GB{hint}. `train` and `evaluate` can draw them without files."
    )
    if not dry_run:
        with progress_bar() as progress:
            data.write(out, force, progress)
        click.echo(f"Wrote {out}")
