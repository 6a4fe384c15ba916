from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gr_fhadv.attacks.names import DEFAULT_PSR_DB, METHODS
from gr_fhadv.cli import options
from gr_fhadv.cli.output import print_table

if TYPE_CHECKING:
    from gr_fhadv.evaluation.runner import Runner
    from gr_fhadv.models.base import Model
    from gr_fhadv.reports.report import Report
    from gr_fhadv.waveform.plan import HopPlan


def _digital(
    runner: "Runner", models: list["Model"], listeners: list["Model"], plan: "HopPlan", given: dict[str, Any]
) -> "Report":
    from gr_fhadv.attacks.settings import make_attack
    from gr_fhadv.datasets.generated import WindowSet
    from gr_fhadv.datasets.labelled import labelled_runs
    from gr_fhadv.errors import require
    from gr_fhadv.evaluation import digital
    from gr_fhadv.models.plans import check_fits_plan
    from gr_fhadv.recording.reader import open_recordings
    from gr_fhadv.reports.layouts import digital_report

    first = models[0]
    if given["captures"]:
        require(not given["snrs"], "captures have their own SNR; leave out --snr")
        reading = {name: given[name] for name in ("rate", "datatype", "channel")}
        recordings = [each for path in given["captures"] for each in open_recordings(path, **reading)]
        recordings = [each for each in recordings if each.fields.get("fhadv:split") == "test"] or recordings
        runs = labelled_runs(recordings, first.plan, first.sample_rate, first.window, given["origin"])
        samples = digital.capture_samples(runs, first.window, given["windows"] * len(first.labels))
    else:
        for model in (*models, *listeners):
            check_fits_plan(model, plan)
        sets = [
            WindowSet(plan, (snr,), given["windows"], given["seed"], given["varied"], length=first.window)
            for snr in given["snrs"] or (-10.0, 0.0, 10.0)
        ]
        samples = digital.generated_samples(sets)
    methods = [method for method in given["methods"] or ("fgsm", "pgd", "bpnt-jsma") if method != digital.NO_ATTACK]
    attacks = [
        (method, make_attack(method, psr_db=psr, margin=given["margin"])) for method in methods for psr in given["psrs"]
    ]
    sweep = digital.DigitalSweep(models, [(digital.NO_ATTACK, None), *attacks], samples, listeners, given["target"])
    return digital_report(sweep.run(runner))


def _over_air(
    runner: "Runner", models: list["Model"], listeners: list["Model"], plan: "HopPlan", given: dict[str, Any]
) -> "Report":
    from gr_fhadv.attacks.settings import StreamSettings
    from gr_fhadv.errors import require
    from gr_fhadv.evaluation.over_air import OverAirSweep
    from gr_fhadv.models.ridge import RidgeListener
    from gr_fhadv.reports.layouts import over_air_report

    require(not given["captures"], "--over-air makes its own bursts; score a real capture with `fhadv score`")
    require(given["target"] is None, "--over-air measures evasion, and takes no --target")
    require(not given["margin"], "--over-air always uses its whole PSR, and takes no --margin")
    methods = [
        StreamSettings(method, generator=given["generator"] if method == "generator" else None)
        for method in given["methods"] or ("bpnt-jsma",)
        if method != "none"
    ]
    snrs = given["snrs"] or (-26.0, -24.0, -10.0, 0.0, 10.0, 20.0)
    counts = {name: given[name] for name in ("bursts", "trials", "seed", "radio_rate")}
    sweep = OverAirSweep(models, methods, given["psrs"], snrs, [*listeners, RidgeListener(plan)], plan, **counts)
    if given["stock_channel"]:
        from gr_fhadv.blocks import require_gnuradio

        require_gnuradio()
        from gr_fhadv.runtime.stock_channel import gnuradio_channel

        sweep.air = gnuradio_channel
    return over_air_report(
        sweep.run(runner), plan.labels, "GNU Radio's channel model" if given["stock_channel"] else "our channel"
    )


@click.command()
@click.argument("captures", type=options.PATH, nargs=-1)
@click.option("--out", type=options.PATH, default="fhadv-evaluation", help="The folder for results.")
@options.listed("model", click.STRING, "compact", f"Models to attack: {options.MODEL_HELP} A+B is an ensemble.")
@options.listed("listener", click.STRING, None, "Other models to try each attack on.  [default: the --model list]")
@options.listed(
    "method", click.Choice([*METHODS, "none"]), None, "[default: fgsm,pgd,bpnt-jsma; over the air bpnt-jsma]"
)
@options.listed("snr", options.NUMBER, None, "In dB.  [default: -10,0,10; over the air -26,-24,-10,0,10,20]")
@options.listed("psr", options.NUMBER, f"{DEFAULT_PSR_DB:g}", "Caps in dB.")
@click.option("--windows", type=options.COUNT, default=10, help="For each class at each SNR.")
@click.option("--varied", is_flag=True, help="Other transmitters' pulses and rates, through a rough channel.")
@click.option("--target", type=int, help="Aim at this class.")
@options.margin
@click.option("--over-air", is_flag=True, help="Put a channel between attacker and listener.")
@click.option("--bursts", type=options.COUNT, default=2, help="Over the air: bursts of each class.")
@click.option("--trials", type=options.COUNT, default=3, help="Over the air: channels for each burst at each SNR.")
@click.option("--stock-channel", is_flag=True, help="Over the air: use GNU Radio's own channel model.")
@click.option("--radio-rate", type=options.NUMBER, help="Over the air: also pass through ci16 at this rate.")
@click.option("--generator", type=options.PATH, help="Over the air: the file for the method generator.")
@click.option("--seed", type=options.SEED, default=1000, help="No shipped model was trained or tuned on the default.")
@options.plan
@options.origin
@options.reading
@options.device
@options.force
def evaluate(out: Path, device: str, force: bool, **given: Any) -> None:
    """Measure attacks on generated windows or labelled CAPTURES.

    Run the same command again to resume.
    """
    from gr_fhadv.cli.results import runner_in
    from gr_fhadv.models.store import load_models
    from gr_fhadv.reports.tables import Table
    from gr_fhadv.waveform.plan import HopPlan

    with runner_in(out, given, device, force) as runner:
        loaded = load_models([*given["models"], *given["listeners"]], runner.team.device)
        models, listeners = (
            [loaded[name] for name in names] for names in (given["models"], given["listeners"] or given["models"])
        )
        plan = HopPlan.load(given["plan"] or models[0].plan)
        report = (_over_air if given["over_air"] else _digital)(runner, models, listeners, plan, given)
    if runner.team.leads:
        report.save(out, given)
        for table in [section for section in report.sections[:2] if isinstance(section, Table)][
            : 1 + given["over_air"]
        ]:
            click.echo(f"\n{report.title}: {table.title[0].lower()}{table.title[1:]}")
            print_table(table.columns, table.rows)
        click.echo(f"\nWrote {out / 'report.html'}, results.csv and results.json")
