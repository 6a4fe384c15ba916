from pathlib import Path
from typing import Any

import click

from gr_fhadv.cli import options
from gr_fhadv.cli.output import print_table, progress_bar
from gr_fhadv.reports.tables import Column

_COLUMNS = (
    Column("Condition", "condition"),
    Column("Channel", "channel"),
    Column("Right", "accuracy", ".0%"),
    Column("Wrong", "wrong", ".0%"),
    Column("No class", "no_class", "d"),
    Column("PSR dB", "psr_db", ".1f"),
    Column("SSIM", "ssim", ".3f"),
    Column("Packets", "packets"),
    Column("BER", "ber", ".2g"),
)


def _pooled(row: dict[str, Any]) -> dict[str, Any]:
    return {"no_class": row["no_signal"] + row["foreign"], "packets": f"{row['bursts_received']}/{row['bursts_sent']}"}


def _new_folder(number: int = 1) -> Path:
    folder = Path("fhadv-demo" if number == 1 else f"fhadv-demo-{number}")
    try:
        folder.mkdir()
    except FileExistsError:
        return _new_folder(number + 1)
    return folder


@click.command()
@click.option("--out", type=options.PATH, help="Where the results go.  [default: a new folder fhadv-demo]")
@click.option("--bursts", type=click.IntRange(1, 64), default=4, help="Bursts for each condition; classes take turns.")
@options.seed
@options.force
def demo(out: Path | None, bursts: int, seed: int, force: bool) -> None:
    """Run the whole chain as flowgraphs linked by ZMQ."""
    from gr_fhadv.blocks import require_gnuradio
    from gr_fhadv.runtime.demo import run_demo

    require_gnuradio()
    out = out or _new_folder()
    with progress_bar() as progress:
        summary = run_demo(out, seed, bursts, force, progress)
    rows = summary["conditions"]
    click.echo(f"The adversary (compact) at {summary['snr_db']:g} dB SNR, on {rows[-1]['windows']} windows:\n")
    print_table(_COLUMNS, [row | _pooled(row) for row in rows])
    sent, received = (sum(row[f"samples_{end}"] for row in rows) for end in ("sent", "received"))
    click.echo(
        "\nIn the paper's way, noise is added before the attacker, which no transmitter can arrange.\n"
        "The cable adds noise, delay and carrier error after it. The room adds echoes, emitters and a cheap radio.\n"
        "Each burst meets another room. Prepared attacks are looked up live. Packets and BER are our own link's.\n"
        f"Samples sent: {sent}, received: {received}. Wrote summary.json, demo.png and recordings to {out}"
    )
