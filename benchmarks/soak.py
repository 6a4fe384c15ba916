"""`python -m benchmarks.soak [SECONDS]`: the whole chain on loopback, with kills and restarts.

A friendly receiver that is never killed checks the accounts: every burst must lie exactly where the link's
count of received and lost samples says that the transmitter sent it.
"""

import sys
import tempfile
import time
from bisect import bisect_right
from collections import defaultdict
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil
from gnuradio import gr

from gr_fhadv import blocks
from gr_fhadv.blocks.support.base import Block, Worker
from gr_fhadv.blocks.support.tags import GAP, Tag, from_pmt
from gr_fhadv.runtime.flowgraphs import compile_flowgraphs
from gr_fhadv.runtime.processes import FlowgraphProcess, reserved_ports, wait_for
from gr_fhadv.waveform import Transmitter

KILL_EVERY = 30
MOST_GROWTH = 1.15
MOST_MEMORY = 1e9


class Accounts(Worker):
    def __init__(self) -> None:
        Worker.__init__(self, "accounts", np.complex64)
        self.gaps = [(0, 0)]  # offset here, position at the transmitter

    def take(self, items: np.ndarray, start: int, tags: list[Tag]) -> None:
        self.gaps += [(each.offset, each.python["position"]) for each in tags if each.key == GAP]

    def position(self, offset: int) -> int:
        start, position = self.gaps[bisect_right(self.gaps, (offset + 100, 0)) - 1]
        return position + offset - start


class Witness(gr.top_block):
    def __init__(self, port: str) -> None:
        gr.top_block.__init__(self)
        self.source, self.accounts, self.packets = blocks.zeromq_source(port), Accounts(), []
        counting, receiver, log = Block("accounts", np.complex64), blocks.fh_receiver(), Worker("packets")
        counting.install(self.accounts)
        log.accept("in", lambda message: self.packets.append(from_pmt(message)))
        self.connect(self.source, counting)
        self.connect(self.source, receiver)
        self.msg_connect(receiver, "packets", log, "in")


def main(seconds: float) -> int:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        first, second, third = stack.enter_context(reserved_ports(3))
        settings = {
            "adversary": {"source": second, "publish": "", "log": ""},
            "attacker": {"source": first, "adversary": second, "receiver": third, "snr_db": "10"},
            "transmitter": {"address": first},
        }
        scripts = {script.stem: script for script in compile_flowgraphs(list(settings), folder)}
        running: dict[str, FlowgraphProcess] = {}

        def restart(name: str, **changes: float) -> None:
            if name in running:
                running[name].process.kill()
                running[name].process.wait()
            running[name] = stack.enter_context(FlowgraphProcess(scripts[name], [settings[name] | changes]))

        for name in settings:
            restart(name)
        witness = Witness(third)
        witness.start()
        memory, victims, kills = defaultdict(list), cycle(["attacker", "adversary"] * 2 + ["transmitter"]), 0
        for second_number in range(1, round(seconds)):
            time.sleep(1)
            if any(process.ended() for process in running.values()):
                sys.exit("a flowgraph ended by itself")
            for name, pid in [("receiver", None), *((name, each.process.pid) for name, each in running.items())]:
                memory[name].append(psutil.Process(pid).memory_info().rss)
            if second_number % KILL_EVERY == 0:
                restart(next(victims))
                kills += 1
        restart("transmitter", seconds=1)
        wait_for(list(running.values()))
        witness.wait()
    period, link = Transmitter().period, witness.source.link
    misplaced = sum(
        abs(witness.accounts.position(p["sample_start"]) - p["sequence"] * period) > 50 for p in witness.packets
    )
    damaged = sum(not packet["crc_ok"] for packet in witness.packets)
    unread = link.received // period - len(witness.packets)
    print(f"{kills + 1} kills; {link.received} samples received and {link.lost} counted as lost, in {link.gaps} gaps")
    print(f"{len(witness.packets)} bursts: {misplaced} misplaced, {damaged} damaged; {unread} cut by gaps")
    good = not misplaced and not damaged and unread <= 2 * (link.gaps + 1)
    good &= witness.accounts.position(link.received) == 12_800_000
    for name, sizes in memory.items():
        early, late = (max(half) for half in np.array_split(sizes, 2))
        print(f"{name}: peak memory {early / 1e6:.0f} MB in the first half, {late / 1e6:.0f} MB in the second")
        good &= late < min(MOST_GROWTH * early, MOST_MEMORY)
    print("passed" if good else "FAILED")
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]) if sys.argv[1:] else 600))
