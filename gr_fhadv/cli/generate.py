import math
from pathlib import Path
from typing import Any, BinaryIO

import click

from gr_fhadv.cli import options

_MAX_PAYLOAD_BYTES = 64 << 20  # about 15 hours of signal


@click.command()
@click.argument("out", type=options.PATH)
@click.option("--class", "signal_class", required=True, metavar="K", help="A class's number or name, or 'all' in turn.")
@click.option(
    "--snr", type=options.NUMBER, metavar="DB", help="Over the plan's whole sample rate.  [default: no noise]"
)
@click.option("--seconds", type=options.NUMBER, help="The length.")
@click.option("--bursts", type=options.COUNT, help="The length, in whole bursts.  [default: 4]")
@click.option("--gap", type=options.NUMBER, default=0.0, help="Seconds of silence after each burst.")
@click.option("--payload", type=click.File("rb"), help="A file to send, instead of the test pattern.")
@click.option("--payload-bytes", type=int, default=32, help="Bytes in a burst, up to 255.")
@click.option(
    "--patterns",
    type=click.IntRange(0, 256),
    default=0,
    help="Cycle each class through this many hop patterns; 0 gives every burst fresh hops.",
)
@click.option("--rate", type=options.NUMBER, help="Samples a second, if not the plan's.")
@click.option(
    "--origin", type=options.NUMBER, default=0.0, metavar="HZ", help="Where the plan's 0 Hz lies from the centre."
)
@click.option("--frequency", type=options.NUMBER, default=0.0, metavar="HZ", help="The centre frequency to record.")
@click.option("--datatype", default="cf32_le", help="Any complex SigMF datatype.")
@options.key
@options.plan
@options.seed
@options.force
def generate(
    out: Path,
    signal_class: str,
    snr: float | None,
    seconds: float | None,
    bursts: int | None,
    gap: float,
    payload: BinaryIO | None,
    payload_bytes: int,
    patterns: int,
    key: str,
    plan: Path | None,
    seed: int,
    **recording: Any,
) -> None:
    """Write frequency-hopping bursts as SigMF."""
    from gr_fhadv.errors import require
    from gr_fhadv.recording.labels import parse_class
    from gr_fhadv.recording.synthetic import MAX_SECONDS, TOO_LONG, record_transmission
    from gr_fhadv.waveform.plan import HopPlan
    from gr_fhadv.waveform.transmitter import ALL_CLASSES, Transmitter

    require(seconds is None or bursts is None, "give --seconds or --bursts, not both")
    require(max(abs(seconds or 0), gap) <= MAX_SECONDS, TOO_LONG)
    hop_plan, content = HopPlan.load(plan), payload.read(_MAX_PAYLOAD_BYTES + 1) if payload else None
    require(len(content or b"") <= _MAX_PAYLOAD_BYTES, f"the payload is over the {_MAX_PAYLOAD_BYTES >> 20} MB limit")
    label = ALL_CLASSES if signal_class == "all" else parse_class(signal_class, hop_plan.labels)
    transmitter = Transmitter(
        label,
        plan=hop_plan,
        key=key,
        seed=seed,
        payload=content,
        payload_bytes=payload_bytes,
        gap=gap,
        patterns=patterns,
    )
    if seconds is not None:
        transmitter.limit = max(round(seconds * hop_plan.sample_rate), 0)
    else:
        transmitter.limit = transmitter.samples_for(
            bursts or (math.ceil(len(content) / payload_bytes) if content else 4)
        )
    snr_db = math.inf if snr is None else snr
    writer = record_transmission(out, transmitter, snr_db=snr_db, seed=seed, inputs=[plan, payload], **recording)
    click.echo(f"Wrote {writer.count} samples to {writer.data_path}")
