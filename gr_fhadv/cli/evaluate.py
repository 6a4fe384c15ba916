from pathlib import Path
from typing import Any

import click

from gr_fhadv.cli import options
from gr_fhadv.cli.output import leads, progress_bar

class_names = click.option(
    "--classes",
    metavar="LIST",
    callback=lambda ctx, param, text: text and [name.strip() for name in text.split(",")],
    help="For .npz and HDF5 files: the classes' names, in the order of their numbers.",
)


@click.command()
@click.argument("data", type=options.PATH, nargs=-1)
@click.option("--out", type=options.PATH, default="fhadv-evaluation", help="The folder for results.")
@options.listed("model", click.STRING, "compact", f"Models to attack: {options.MODEL_HELP} A+B is an ensemble.")
@options.listed("listener", click.STRING, None, "Other models to try each attack on.  [default: the --model list]")
@options.listed(
    "method",
    click.STRING,
    None,
    f"none, {options.METHOD_HELP}  [default: fgsm,pgd,bpnt-jsma,strongest; over the air bpnt-jsma]",
)
@options.listed(
    "snr",
    options.NUMBER,
    None,
    "In dB: to generate, to pick from DATA, or over the air the listener's.  "
    "[default: -10,0,10; all of DATA's; over the air -26,-24,-10,0,10,20, in the room 10, for DATA 0,10,20]",
)
@options.listed("psr", options.NUMBER, None, "Caps in dB.  [default: -10]")
@click.option(
    "--windows", type=options.COUNT, help="For each class at each SNR.  [default: 10; of arrays, 10,000 in all]"
)
@class_names
@click.option("--varied", is_flag=True, help="Other transmitters' pulses and rates, through a rough channel.")
@click.option("--target", type=int, help="Aim at this class.")
@options.method_options
@click.option("--over-air", is_flag=True, help="Put a channel between attacker and listener.")
@click.option("--room", is_flag=True, help="Over the air in a room: amplifier, multipath, oscillators, other emitters.")
@click.option("--bursts", type=options.COUNT, help="Over the air: bursts of each class.  [default: 2]")
@click.option("--trials", type=options.COUNT, help="Over the air: channels for each burst at each SNR.  [default: 3]")
@click.option("--patterns", type=options.COUNT, help="Over the air: recurring hop patterns for each class.")
@click.option("--key", help="Over the air: the key of those patterns.  [default: fhadv]")
@click.option("--stock-channel", is_flag=True, help="Over the air: use GNU Radio's own channel model.")
@click.option("--radio-rate", type=options.NUMBER, help="Over the air: also pass through ci16 at this rate.")
@click.option("--seed", type=options.SEED, help="[default: 1000, which no shipped model was trained or tuned on]")
@options.plan
@options.origin
@options.reading
@options.device
@click.option("--force", is_flag=True, help="Start afresh, and replace the results that are there.")
def evaluate(
    data: tuple[Path, ...], models: tuple[str, ...], psrs: tuple[float, ...], stock_channel: bool, **given: Any
) -> None:
    """Measure attacks on generated signals, or on DATA: labelled captures, or one .npz or HDF5 file.

    Run the same command again to resume.
    """
    from gr_fhadv.studies.evaluation import evaluate

    if stock_channel:
        from gr_fhadv.blocks import require_gnuradio

        require_gnuradio()
        from gr_fhadv.runtime.stock_channel import gnuradio_channel

        given["air"] = gnuradio_channel
    reading = {name: given.pop(name) for name in options.READING}
    with progress_bar(leads()) as progress:
        report = evaluate(models, data, psr_db=psrs or None, reading=reading, progress=progress, **given)
    if leads():
        click.echo(f"\n{report}\n\nWrote {given['out'] / 'report.html'}, with CSV, JSON, LaTeX and figures beside it")
