import json
from pathlib import Path
from typing import Any

import click

from gr_fhadv.cli import options
from gr_fhadv.cli.output import print_table
from gr_fhadv.errors import plain, require
from gr_fhadv.files import guard, reference_files
from gr_fhadv.models.verdict import NOT_FINITE, Verdict
from gr_fhadv.reports.tables import Column

_COLUMNS = (
    Column("Class", "label"),
    Column("Name", "name"),
    Column("Windows", "windows", "d"),
    Column("Share", "share", ".1%"),
)


def _print_json(verdict: Verdict) -> None:
    click.echo(json.dumps(verdict.to_json()))


def plot_options(function: options.Function) -> options.Function:
    start = click.option("--plot-from", type=options.NUMBER, metavar="S", help="Where the plot begins, in seconds.")
    text = "Draw the spectrogram with the findings, as .png, .pdf or .svg."
    return click.option("--plot", type=options.PATH, metavar="FILE", help=text)(start(function))


def check_plot_options(plot: Path | None, plot_from: float | None) -> None:
    require(plot or plot_from is None, "--plot-from needs --plot FILE")


@click.command()
@click.argument("rec", type=options.PATH)
@options.model
@options.as_json
@click.option("--annotate", is_flag=True, help="Add the verdicts to the recording's metadata.")
@options.origin
@click.option(
    "--offset", type=options.NUMBER, default=0.0, metavar="HZ", help="A carrier error to take out; see `receive`."
)
@click.option("--no-detector", is_flag=True, help="Give every window a class, even noise and foreign signals.")
@plot_options
@options.one_recording
@options.device
@options.force
def classify(
    rec: Path,
    model: str,
    as_json: bool,
    annotate: bool,
    origin: float | None,
    offset: float,
    no_detector: bool,
    plot: Path | None,
    plot_from: float | None,
    device: str,
    force: bool,
    **reading: Any,
) -> None:
    """Give a verdict on each window of a recording."""
    from gr_fhadv.recording.reader import open_recording

    recording = open_recording(rec, **reading)  # a bad file is refused before torch loads
    check_plot_options(plot, plot_from)
    guard([plot], [recording, *reference_files(model)], force)
    picture = None
    if plot:
        from gr_fhadv.reports.spectrogram import VerdictPlot

        picture = VerdictPlot(plot, recording, plot_from)

    from gr_fhadv.evaluation.survey import survey_recording
    from gr_fhadv.models.annotation import VerdictNotes
    from gr_fhadv.models.store import load_model

    network = load_model(model, device)
    notes = VerdictNotes(recording, network, origin, force) if annotate else None
    sinks = [*([_print_json] if as_json else []), *(each.add for each in (notes, picture) if each)]
    survey = survey_recording(recording, network, origin, not no_detector, offset, sinks)
    if notes:
        notes.save()
    if picture:
        picture.save(network.labels, [] if survey.conflict else recording.bursts, network.plan, origin)
    if survey.conflict:
        click.echo(f"Not scored: {plain(survey.conflict)}", err=True)
    if as_json:
        return
    print_table(_COLUMNS, [row for row in survey.rows if row["windows"] or row["name"] != NOT_FINITE])
    totals = survey.score.totals
    if windows := totals.pop("windows"):
        counts = (
            f"{count} {name.replace('_', ' ')}" for name, count in totals.items() if count or name != "not_finite"
        )
        click.echo(f"Of {windows} windows that a labelled burst fills: {', '.join(counts)}.")
