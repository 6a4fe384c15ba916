"""The whole chain as four linked flowgraphs, run once for each condition."""

import json
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from gr_fhadv.attacks.registry import DEFAULT_PSR_DB
from gr_fhadv.files import check_writable, write_atomically
from gr_fhadv.progress import Progress, no_progress
from gr_fhadv.recording.containers import pair_of
from gr_fhadv.runtime.flowgraphs import compile_flowgraphs
from gr_fhadv.runtime.processes import FlowgraphProcess, reserved_ports, wait_for
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.transmitter import Transmitter

SUMMARY_FORMAT = 1
SNR_DB = 10.0
_GAP = 0.002
_PAYLOAD_BYTES = 24
_AIR_STEPS = 200  # fewer than the default, to end within a minute
_CHANNEL = {"snr_db": str(SNR_DB), "delay": 7777.5, "offset_hz": 3000.0, "phase": 1.0}


class Condition(NamedTuple):
    name: str
    kind: str
    attacker: dict[str, Any]
    noise_first: bool = False


CONDITIONS = (
    Condition("no attack", "over the air", {"enabled": 0}),
    Condition("in-band noise (control)", "over the air", {"method": "noise"}),
    Condition("decoy hopper (control)", "over the air", {"method": "decoy"}),
    Condition("BPNT-JSMA, the paper's way", "digital", {"over_air": 0}, noise_first=True),
    Condition("the same, through the channel", "over the air", {"over_air": 0}),
    Condition("BPNT-JSMA, made for the air", "over the air", {"over_air": 1, "steps": _AIR_STEPS}),
)
KEPT = {"clean": "heard0", "attacked": f"heard{len(CONDITIONS) - 1}"}


def _rounds(work: Path, ports: list[str], seed: int, bursts: int) -> dict[str, list[dict[str, Any]]]:
    seconds = bursts * Transmitter(gap=_GAP, payload_bytes=_PAYLOAD_BYTES).period / HopPlan().sample_rate
    signal = {"seconds": seconds, "gap": _GAP, "payload_bytes": _PAYLOAD_BYTES, "seed": seed}
    rounds: dict[str, list[dict[str, Any]]] = {"adversary": [], "attacker": [], "receiver": [], "transmitter": []}
    for number, condition in enumerate(CONDITIONS):
        clean, listener, friend = ports[3 * number : 3 * number + 3]
        noise = {"snr_db": str(SNR_DB)} if condition.noise_first else {}
        rounds["transmitter"].append({"address": clean, "record": f"{work}/before{number}", **signal, **noise})
        links = {"source": clean, "adversary": listener, "receiver": friend, "record": f"{work}/after{number}"}
        attack = {"method": "bpnt-jsma", "psr_db": DEFAULT_PSR_DB, "threads": 0, "seed": seed + 1, **condition.attacker}
        rounds["attacker"].append({**links, **attack, **({} if condition.noise_first else _CHANNEL)})
        rounds["adversary"].append({"source": listener, "record": f"{work}/heard{number}", "publish": "", "log": ""})
        rounds["receiver"].append({"source": friend, "log": f"{work}/packets{number}"})
    return rounds


def run_demo(
    folder: Path, seed: int = 0, bursts: int = 4, force: bool = False, progress: Progress = no_progress
) -> dict[str, Any]:
    """Write summary.json, demo.png and the clean and attacked recordings, and return the summary."""
    outputs = [
        folder / "summary.json",
        folder / "demo.png",
        *(file for name in KEPT for file in pair_of(folder / name)),
    ]
    check_writable(outputs, force)
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".work-", dir=folder))).resolve()
        rounds = _rounds(work, stack.enter_context(reserved_ports(3 * len(CONDITIONS))), seed, bursts)
        scripts = compile_flowgraphs(list(rounds), work)
        running = {s.stem: stack.enter_context(FlowgraphProcess(s, rounds[s.stem])) for s in scripts}

        def tell() -> None:
            done = min(len(running["adversary"].counters), len(CONDITIONS) - 1)
            progress(done, len(CONDITIONS), CONDITIONS[done].name)

        wait_for(list(running.values()), tell)
        from gr_fhadv.evaluation.chain import chain_picture, chain_row

        rows = []
        for number, condition in enumerate(CONDITIONS):
            links = {name: process.counters[number] for name, process in running.items()}
            row: dict[str, Any] = {"condition": condition.name, "kind": condition.kind}
            row |= chain_row(*(work / f"{name}{number}" for name in ("before", "after", "heard", "packets")))
            row |= {"samples_sent": links["transmitter"]["sent"], "samples_received": links["adversary"]["received"]}
            took = links["adversary"]["last_arrival"] - links["attacker"]["first_arrival"]
            rows.append(row | {"real_time_factor": row["samples_sent"] / HopPlan().sample_rate / took})
        for name, source in KEPT.items():
            for made, kept in zip(pair_of(work / source), pair_of(folder / name), strict=True):
                shutil.move(made, kept)
    last = rows[-1]
    summary = {
        "format": SUMMARY_FORMAT,
        "snr_db": SNR_DB,
        "seed": seed,
        "accuracy_clean": rows[0]["accuracy"],
        "accuracy_attacked": last["accuracy"],
        **{key: last[key] for key in ("samples_sent", "samples_received", "psr_db", "ssim", "real_time_factor")},
        "conditions": rows,
    }
    titles = {folder / "clean": CONDITIONS[0].name, folder / "attacked": CONDITIONS[-1].name}
    write_atomically(folder / "demo.png", chain_picture(titles))
    write_atomically(folder / "summary.json", json.dumps(summary, indent=2) + "\n")
    return summary
