"""Transmitter, prepared attacker, noise channel and compact adversary as three linked processes."""

import tempfile
from pathlib import Path

import psutil

from benchmarks.common import RATE, SEED, row
from gr_fhadv.runtime.flowgraphs import compile_flowgraphs
from gr_fhadv.runtime.processes import FlowgraphProcess, reserved_ports, wait_for

SECONDS = 60


def resident_bytes(flowgraph: FlowgraphProcess) -> int:
    return 0 if flowgraph.ended() else psutil.Process(flowgraph.process.pid).memory_info().rss


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, reserved_ports(2) as (first, second):
        adversary, attacker, transmitter = compile_flowgraphs(["adversary", "attacker", "transmitter"], Path(folder))
        with (
            FlowgraphProcess(transmitter, [{"address": first, "seconds": SECONDS, "seed": SEED}]) as sender,
            FlowgraphProcess(attacker, [{"source": first, "adversary": second, "snr_db": "10"}]) as middle,
            FlowgraphProcess(adversary, [{"source": second, "publish": "", "log": ""}]) as listener,
        ):
            processes, sizes = [sender, middle, listener], [0]
            wait_for(processes, lambda: sizes.append(max(map(resident_bytes, processes))))
            sent, heard = sender.counters[0]["sent"], listener.counters[0]
    factor = sent / RATE / (heard["last_arrival"] - heard["first_arrival"])
    row(
        f"the chain over ZMQ, {SECONDS} s",
        f"{factor:.2f}x real time",
        f"{sent - heard['received']} samples lost; at most {max(sizes) >> 20} MB a process",
    )
