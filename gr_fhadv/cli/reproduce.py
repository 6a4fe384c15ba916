from pathlib import Path

import click

from gr_fhadv.cli import options
from gr_fhadv.cli.output import print_table


@click.command()
@click.option("--out", type=options.PATH, help="The folder for results.  [default: fhadv-paper, or fhadv-paper-quick]")
@click.option("--quick", is_flag=True, help="A few windows at every third SNR: minutes, not most of an hour.")
@options.device
@options.force
def reproduce(out: Path | None, quick: bool, device: str, force: bool) -> None:
    """Rerun the paper's Tables 3-5 and Figures 2-6; a broken run resumes."""
    from gr_fhadv.cli.results import runner_in
    from gr_fhadv.evaluation import paper
    from gr_fhadv.reports.layouts import paper_report
    from gr_fhadv.reports.tables import Table

    out, settings = out or Path("fhadv-paper" + "-quick" * quick), {"command": "reproduce", "quick": quick}
    with runner_in(out, settings, device, force) as runner:
        report = paper_report(*paper.reproduce(runner, quick), quick)
    if runner.team.leads:
        report.save(out, settings)
        for section in report.sections:
            if isinstance(section, Table):
                click.echo(f"\n{section.title} (digital)")
                print_table(section.columns, section.rows)
        click.echo(f"\nWrote {out / 'report.html'}, with the figures, CSV and JSON beside it")
