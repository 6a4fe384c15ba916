from pathlib import Path

import click

from gr_fhadv.cli import options
from gr_fhadv.cli.output import leads, progress_bar


@click.command()
@click.option("--out", type=options.PATH, help="The folder for results.  [default: fhadv-paper, or fhadv-paper-quick]")
@click.option("--quick", is_flag=True, help="A few windows at every third SNR: minutes, not most of an hour.")
@options.device
@click.option("--force", is_flag=True, help="Start afresh, and replace the results that are there.")
def reproduce(out: Path | None, quick: bool, device: str, force: bool) -> None:
    """Rerun the paper's Tables 3-5 and Figures 2-6; a broken run resumes."""
    from gr_fhadv.studies.reproduction import reproduce

    out = out or Path("fhadv-paper-quick" if quick else "fhadv-paper")
    with progress_bar(leads()) as progress:
        report = reproduce(out, quick, force, device, progress)
    if leads():
        click.echo(f"\n{report}\n\nWrote {out / 'report.html'}, with CSV, JSON, LaTeX and figures beside it")
