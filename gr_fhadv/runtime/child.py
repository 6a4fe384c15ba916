"""A process that runs one compiled flowgraph, once for each set of parameters on its first line of input."""

import json
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Any

from gr_fhadv import blocks
from gr_fhadv.runtime.flowgraphs import flowgraph_class


def _stop_with_parent() -> None:
    """The pipe closes however the parent ends, even by kill -9."""
    while os.read(sys.stdin.fileno(), 1):
        pass
    os.kill(os.getpid(), signal.SIGKILL)


def _counters(flowgraph: Any) -> dict[str, float]:
    counters: dict[str, float] = {}
    for block in vars(flowgraph).values():
        if isinstance(block, blocks.zeromq_sink):
            counters["sent"] = block.sent
        elif isinstance(block, blocks.zeromq_source):
            names = ("received", "lost", "gaps", "first_arrival", "last_arrival")
            counters |= {name: getattr(block.link, name) for name in names}
    return counters


def main() -> None:
    blocks.brief_errors()
    rounds = json.loads(sys.stdin.readline())
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    build = flowgraph_class(Path(sys.argv[1]))
    for parameters in rounds:
        flowgraph = build(**parameters)
        flowgraph.run()
        print(json.dumps(_counters(flowgraph)), file=sys.stdout, flush=True)


if __name__ == "__main__":
    main()
