"""The whole chain as four linked flowgraphs, run once for each condition."""

import json
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from gr_fhadv.attacks.registry import DEFAULT_PSR_DB
from gr_fhadv.errors import require
from gr_fhadv.evaluation.rows import Row
from gr_fhadv.files import guard, real_path, write_together
from gr_fhadv.progress import Progress, no_progress
from gr_fhadv.recording.containers import pair_of
from gr_fhadv.recording.reader import open_recording
from gr_fhadv.runtime.flowgraphs import compile_flowgraphs
from gr_fhadv.runtime.processes import FlowgraphProcess, reserved_ports, wait_for
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.transmitter import Transmitter

SUMMARY_FORMAT = 1
SNR_DB = 10.0
_PLAN = HopPlan()
_GAP = 0.002  # seconds
_PAYLOAD_BYTES = 24
_CHANNELS: dict[str, dict[str, Any]] = {
    "none": {},  # the noise is added before the attacker
    "cable": {"snr_db": str(SNR_DB), "delay": 7777.5, "offset_hz": 3000.0, "phase": 1.0},
    "room": {"snr_db": str(SNR_DB), "room": 1},
}
_OFF, _DIGITAL, _PREPARED = {"enabled": 0}, {"method": "bpnt-jsma", "over_air": 0}, {"method": "prepared"}


class Condition(NamedTuple):
    """`attacker` has that flowgraph's parameters. `kept_as` names the adversary's recording, if the user gets it."""

    name: str
    channel: str
    attacker: dict[str, Any]
    kept_as: str = ""


CONDITIONS = (
    Condition("no attack", "cable", _OFF, "clean"),
    Condition("in-band noise (control)", "cable", {"method": "noise"}),
    Condition("decoy hopper (control)", "cable", {"method": "decoy"}),
    Condition("BPNT-JSMA, the paper's way", "none", _DIGITAL),
    Condition("the same, through a channel", "cable", _DIGITAL),
    Condition("BPNT-JSMA, prepared", "cable", _PREPARED, "attacked"),
    Condition("no attack", "room", _OFF),
    Condition("BPNT-JSMA, prepared", "room", _PREPARED, "attacked-room"),
)


def _rounds(work: Path, ports: list[str], seed: int, bursts: int) -> dict[str, list[dict[str, Any]]]:
    """Each flowgraph's parameters for each condition."""
    seconds = bursts * Transmitter(gap=_GAP, payload_bytes=_PAYLOAD_BYTES).period / _PLAN.sample_rate
    signal = {"seconds": seconds, "gap": _GAP, "payload_bytes": _PAYLOAD_BYTES, "seed": seed}
    rounds: dict[str, list[dict[str, Any]]] = {"adversary": [], "attacker": [], "receiver": [], "transmitter": []}
    for number, condition in enumerate(CONDITIONS):
        clean, listener, friend = ports[3 * number : 3 * number + 3]
        noise = {"snr_db": str(SNR_DB)} if condition.channel == "none" else {}
        rounds["transmitter"].append({"address": clean, "record": f"{work}/before{number}", **signal, **noise})
        links = {"source": clean, "adversary": listener, "receiver": friend, "record": f"{work}/after{number}"}
        attack = {"psr_db": DEFAULT_PSR_DB, "threads": 0, "seed": seed + 1, **condition.attacker}
        rounds["attacker"].append({**links, **attack, **_CHANNELS[condition.channel]})
        rounds["adversary"].append({"source": listener, "record": f"{work}/heard{number}", "publish": "", "log": ""})
        rounds["receiver"].append({"source": friend, "log": f"{work}/packets{number}"})
    return rounds


def _run_conditions(work: Path, seed: int, bursts: int, progress: Progress) -> list[Row]:
    with ExitStack() as stack:
        rounds = _rounds(work, stack.enter_context(reserved_ports(3 * len(CONDITIONS))), seed, bursts)
        scripts = compile_flowgraphs(list(rounds), work)
        running = {s.stem: stack.enter_context(FlowgraphProcess(s, rounds[s.stem])) for s in scripts}

        def tell() -> None:
            done = min(len(running["adversary"].counters), len(CONDITIONS) - 1)
            progress(done, len(CONDITIONS), CONDITIONS[done].name)

        wait_for(list(running.values()), tell)
        counters = {name: process.counters for name, process in running.items()}
    return [_row(work, n, {name: each[n] for name, each in counters.items()}) for n in range(len(CONDITIONS))]


def _row(work: Path, number: int, links: dict[str, Row]) -> Row:
    from gr_fhadv.evaluation.chain import chain_row

    name, channel = CONDITIONS[number][:2]
    require(not any(link.get("gaps") for link in links.values()), f"a ZMQ link lost samples under '{name}'")
    sent, took = links["attacker"]["sent"], links["adversary"]["last_arrival"] - links["attacker"]["first_arrival"]
    return {
        "condition": name,
        "kind": "digital" if channel == "none" else "over the air",
        "channel": channel,
        **chain_row(*(work / f"{stem}{number}" for stem in ("before", "after", "heard", "packets"))),
        "samples_sent": sent,
        "samples_received": links["adversary"]["received"],
        "real_time_factor": sent / _PLAN.sample_rate / took,
    }


def _summary(rows: list[Row], seed: int) -> dict[str, Any]:
    kept = {condition.kept_as: row for condition, row in zip(CONDITIONS, rows, strict=True)}
    headline = kept["attacked"]
    return {
        "format": SUMMARY_FORMAT,
        "snr_db": SNR_DB,
        "seed": seed,
        "accuracy_clean": kept["clean"]["accuracy"],
        "accuracy_attacked": headline["accuracy"],
        "accuracy_attacked_room": kept["attacked-room"]["accuracy"],
        **{key: headline[key] for key in ("samples_sent", "samples_received", "psr_db", "ssim", "real_time_factor")},
        "conditions": rows,
    }


def run_demo(
    folder: Path, seed: int = 0, bursts: int = 4, force: bool = False, progress: Progress = no_progress
) -> dict[str, Any]:
    """Write summary.json, demo.png and three of the adversary's recordings into `folder`, and return the summary."""
    kept = {number: folder / condition.kept_as for number, condition in enumerate(CONDITIONS) if condition.kept_as}
    summary_file, picture_file = folder / "summary.json", folder / "demo.png"
    guard([summary_file, picture_file, *(file for base in kept.values() for file in pair_of(base))], force=force)
    real_path(folder).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".work-", dir=real_path(folder)) as work:
        rows = _run_conditions(Path(work), seed, bursts, progress)
        from gr_fhadv.reports.chain import chain_picture

        contents: dict[Path, bytes | str] = {summary_file: json.dumps(_summary(rows, seed), indent=2) + "\n"}
        pictured = {}
        for number, base in kept.items():
            heard, row = Path(work, f"heard{number}"), rows[number]
            contents |= {file: made.read_bytes() for file, made in zip(pair_of(base), pair_of(heard), strict=True)}
            place = "in a room" if row["channel"] == "room" else "on a cable"
            pictured[f"{row['condition']}, {place}: {row['wrong']:.0%} wrong"] = open_recording(heard)
        write_together(contents | {picture_file: chain_picture(pictured, _PLAN)})
    return _summary(rows, seed)
