"""What a block can learn of the flowgraph that connects or starts it, which GNU Radio itself does not tell."""

import sys
import traceback
from itertools import pairwise
from typing import Any, NamedTuple

import pmt
from gnuradio import gr

_CONNECT, _START, _UNLOCK = (getattr(gr.top_block, name).__code__ for name in ("connect", "start", "unlock"))


class Run(NamedTuple):
    """One start or unlock of a flowgraph.

    workers: ours that have run in this flowgraph. The set lives as long as the flowgraph, and so also identifies it.
    unlocking: whether it goes on after lock(), in the buffers that it had.
    message_edges: a line "source:port->target:port" for each message connection.
    """

    workers: set[Any]
    unlocking: bool = False
    message_edges: tuple[str, ...] = ()

    def senders_to(self, block: Any) -> int:
        """The number of message connections into `block`."""
        return sum(edge.partition("->")[2].startswith(f"{block.alias()}:") for edge in self.message_edges)

    def drop_other_listeners(self, block: Any) -> None:
        """Unsubscribe an earlier flowgraph's blocks from `block`: publishing to one that is gone is an error."""
        ports = block.message_ports_out()
        for port in (pmt.vector_ref(ports, index) for index in range(pmt.length(ports))):
            listeners = block.message_subscribers(port)
            for target in [pmt.nth(index, listeners) for index in range(pmt.length(listeners))]:
                if f"{block.alias()}:{port}->{pmt.car(target)}:{pmt.cdr(target)}" not in self.message_edges:
                    block.message_port_unsub(port, target)


def readers_so_far(block: Any) -> list[Any]:
    """The blocks that read the output of `block` in the flowgraph whose connect() is being called, if one is."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code is _CONNECT and frame.f_locals["self"] is not block:
            chain = [point[0] if isinstance(point, tuple | list) else point for point in frame.f_locals["points"]]
            readers = vars(frame.f_locals["self"]).setdefault("_fhadv_readers", {}).setdefault(block, set())
            readers.update(reader for writer, reader in pairwise(chain) if writer is block)
            return list(readers)
    return []


def current_run(block: Any) -> Run:
    """Call this from a block's start(): the flowgraph's own start() or unlock() is then waiting in another thread."""
    for frame in sys._current_frames().values():
        if frame.f_code in (_START, _UNLOCK):
            flowgraph = frame.f_locals["self"]
            messages = flowgraph.msg_edge_list()
            if f"{block.alias()}:" in flowgraph.edge_list() + messages:  # another may be starting too
                workers = vars(flowgraph).setdefault("_fhadv_workers", set())
                return Run(workers, frame.f_code is _UNLOCK, tuple(messages.splitlines()))
    return Run(set())
