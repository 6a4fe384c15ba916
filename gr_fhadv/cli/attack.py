from pathlib import Path
from typing import Any

import click

from gr_fhadv.attacks.registry import DEFAULT_PSR_DB
from gr_fhadv.cli import options
from gr_fhadv.cli.output import progress_bar


@click.command()
@click.argument("rec", type=options.PATH)
@click.argument("out", type=options.PATH)
@options.model
@click.option("--method", default="bpnt-jsma", help=f"{options.METHOD_HELP} noise and decoy are controls.")
@click.option(
    "--psr", type=options.NUMBER, default=DEFAULT_PSR_DB, metavar="DB", help="Cap on each window's perturbation."
)
@click.option("--over-air", is_flag=True, help="Survive a listener's noise and timing, within the link's band.")
@click.option("--interleave", is_flag=True, help="Over the air, with clean, control and attacked bursts in turn.")
@click.option("--target", type=int, help="Aim at this class, not just any wrong one.")
@options.method_options
@click.option("--out-datatype", default="cf32_le", help="Any complex SigMF datatype; integers are scaled to fit.")
@options.origin
@options.one_recording
@options.device
@options.seed
@options.force
def attack(
    rec: Path,
    out: Path,
    model: str,
    method: str,
    psr: float,
    out_datatype: str,
    origin: float | None,
    device: str,
    force: bool,
    **others: Any,
) -> None:
    """Add a perturbation to a recording of your own signal."""
    from gr_fhadv.recording.reader import open_recording

    recording = open_recording(rec, **{name: others.pop(name) for name in (*options.READING, "select")})

    from gr_fhadv.attacks.offline import attack_recording
    from gr_fhadv.attacks.settings import StreamSettings
    from gr_fhadv.files import guard, reference_files
    from gr_fhadv.models.store import load_model
    from gr_fhadv.recording.containers import pair_of

    settings, network = StreamSettings(method, psr, **others), load_model(model, device)
    guard(pair_of(out), [recording, *reference_files(model), *settings.files], force)
    with progress_bar() as progress:
        tally = attack_recording(
            recording, out, network, settings, origin=origin, datatype=out_datatype, force=force, progress=progress
        )
    if tally.psr_db is None:
        click.echo(f"Wrote {out} unchanged: no window held a signal that still needed perturbing.")
        return
    ratio = "PSR" if tally.power_known else "perturbation over input power (the signal's own is unknown)"
    kind = "over the air" if settings.over_air else "digital: it will not survive a channel; see --over-air"
    click.echo(f"Wrote {out}: {settings.name} against {network.name}, {ratio} {tally.psr_db:.1f} dB ({kind}).")
    if method == "prepared" and (uncovered := tally.methods["generator"]):
        total = tally.methods.total()
        click.echo(f"{uncovered} of {total} bursts went to `generator`; the first because {tally.uncovered}.")
