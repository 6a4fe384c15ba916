import shutil
from pathlib import Path

import click

from gr_fhadv.cli import options
from gr_fhadv.cli.output import progress_bar


@click.command()
@click.argument("out", type=options.PATH)
@click.option("--datatype", type=click.Choice(["cf32", "ci16"]), default="cf32", help="ci16 takes half the space.")
@click.option("--windows", type=click.IntRange(min=10), default=400, help="For each class at each SNR.")
@click.option("--dry-run", is_flag=True, help="Only say how large it would be.")
@options.plan
@options.seed
@options.force
def dataset(out: Path, datatype: str, windows: int, dry_run: bool, plan: Path | None, seed: int, force: bool) -> None:
    """Write the paper's dataset as SigMF; a broken run resumes."""
    from gr_fhadv.datasets.generated import SPLIT_SHARES, WindowSet
    from gr_fhadv.datasets.shards import write_shards
    from gr_fhadv.errors import require
    from gr_fhadv.recording.datatypes import Datatype
    from gr_fhadv.waveform.plan import HopPlan

    hop_plan, kind = HopPlan.load(plan), Datatype.parse(f"{datatype}_le")
    splits = {name: WindowSet.paper(name, hop_plan, seed, windows) for name in SPLIT_SHARES}
    total = sum(map(len, splits.values()))
    size = total * hop_plan.window * kind.sample_bytes
    hint = " (--datatype ci16 halves that)" if datatype == "cf32" else ""
    click.echo(f"{total} windows, {size / 1e9:.3g} GB{hint}. `train` and `evaluate` can draw them without files.")
    if dry_run:
        return
    out.mkdir(parents=True, exist_ok=True)
    room = shutil.disk_usage(out).free + sum(file.stat().st_size for file in out.glob("*.sigmf-data"))
    require(size <= room, f"{out} has room for only {room / 1e9:.3g} GB")
    done = 0
    with progress_bar() as progress:
        for name, part in splits.items():
            for count in write_shards(out, name, part, kind.name, force):
                done += count
                progress(done, total, name)
    click.echo(f"Wrote {out}")
