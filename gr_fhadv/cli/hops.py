import json
from pathlib import Path
from typing import Any

import click

from gr_fhadv.cli import options
from gr_fhadv.cli.classify import check_plot_options, plot_options
from gr_fhadv.cli.output import print_table
from gr_fhadv.errors import plain
from gr_fhadv.files import guard, write_atomically
from gr_fhadv.reports.tables import Column

_LISTED = 12
_SHARED = Column("Width (Hz)", "width_hz", ",.0f"), Column("Power (dBFS)", "power_db", ".1f")
_HOP_COLUMNS = (
    Column("Start (s)", "start_s", ".6f"),
    Column("Dwell (s)", "dwell_s", ".6f"),
    Column("Frequency (Hz)", "frequency_hz", ",.0f"),
    *_SHARED,
)
_TRAIN_COLUMNS = (
    Column("Hops", "hops", "d"),
    Column("Hop/s", "hop_rate", ".5g"),
    Column("Dwell (s)", "dwell_s", ".6f"),
    Column("Lowest (Hz)", "lowest_hz", ",.0f"),
    Column("Highest (Hz)", "highest_hz", ",.0f"),
    Column("Channels", "channels", "d"),
    Column("Spacing (Hz)", "spacing_hz", ",.0f"),
    *_SHARED,
)


@click.command()
@click.argument("rec", type=options.PATH)
@options.as_json
@click.option("--summary", is_flag=True, help="Print only the trains of hops, not each hop.")
@click.option("--annotate", is_flag=True, help="Add the hops to the recording's metadata.")
@click.option("--propose-plan", type=options.PATH, metavar="FILE", help="Write a hop plan in TOML, for `train`.")
@click.option("--dwell", type=options.NUMBER, metavar="S", help="Roughly how long a hop lasts, if not as estimated.")
@plot_options
@options.one_recording
@options.force
def hops(
    rec: Path,
    as_json: bool,
    summary: bool,
    annotate: bool,
    propose_plan: Path | None,
    dwell: float | None,
    plot: Path | None,
    plot_from: float | None,
    force: bool,
    **reading: Any,
) -> None:
    """Measure the hops in any recording, with no plan or model.

    Frequencies count from the capture's centre.
    """
    from gr_fhadv.evaluation.hops import measure, proposal
    from gr_fhadv.evaluation.hops.finder import Hop
    from gr_fhadv.recording.reader import open_recording

    check_plot_options(plot, plot_from)
    recording = open_recording(rec, **reading)
    guard([plot, propose_plan], [recording], force)
    picture = None
    if plot:
        from gr_fhadv.reports.spectrogram import HopPlot

        picture = HopPlot(plot, recording, plot_from)
    listed: list[dict[str, Any]] = []

    def show(hop: Hop) -> None:
        if as_json:
            click.echo(json.dumps(hop.to_json()))
        elif len(listed) < _LISTED:
            listed.append(hop.to_json())

    sinks = [*([] if summary else [show]), *([picture.add] if picture else [])]
    count, trains = measure.measure_hops(recording, dwell, annotate, force, sinks)
    if as_json:
        for train in trains if summary else []:
            click.echo(json.dumps(train.to_json()))
    else:
        if listed:
            print_table(_HOP_COLUMNS, listed)
        steady = sum(train.hops for train in trains)
        more = f" The first {_LISTED} are listed; --json lists all." if count > len(listed) > 0 else ""
        click.echo(f"Found {count} hops, of which {steady} form steady trains.{more}")
        if trains:
            print_table(_TRAIN_COLUMNS, [train.to_json() for train in trains])
    if picture:
        picture.save()
    if propose_plan:
        plan = proposal.propose_plan(trains, recording.sample_rate, recording.stretches[0].origin or 0)
        write_atomically(propose_plan, proposal.plan_as_toml(plan))
        click.echo(f"Wrote a plan of {len(plan.classes)} classes to {plain(propose_plan)}", err=True)
