"""What users connect: a hierarchical block around a `Worker`."""

from typing import Any

import numpy as np
from gnuradio import blocks, gr

from gr_fhadv.blocks.support.inlet import Inlet
from gr_fhadv.blocks.support.runs import readers_so_far
from gr_fhadv.blocks.support.worker import BATCH, BUFFER, Worker

__all__ = ["BUFFER", "Block", "Worker"]
_BYPASS_BUFFER = 2 * BUFFER  # the digital attacker holds back the most: 123 ms, or 1.6 million samples


def _size(kind: Any) -> int:
    return np.dtype(kind).itemsize


def _signature(kind: Any) -> Any:
    return gr.io_signature(1, 1, _size(kind)) if kind else gr.io_signature(0, 0, 0)


class Block(gr.hier_block2):
    """takes, gives: the NumPy types of its input and output streams, or None. Call `install` next."""

    def __init__(self, name: str, takes: Any = None, gives: Any = None) -> None:
        gr.hier_block2.__init__(self, name, _signature(takes), _signature(gives))
        self._takes, self._gives = takes, gives

    def to_basic_block(self) -> Any:
        """GNU Radio calls this for each connection.

        Where a stream both passes through and bypasses one of our blocks, as when a display shows clean and attacked
        samples together, the bypass must buffer all that our block holds back, or the flowgraph would stall.
        """
        readers = readers_so_far(self)
        if len(readers) > 1 and any(isinstance(reader, Block) and reader._gives for reader in readers):
            self.set_min_output_buffer(_BYPASS_BUFFER)
        return self._impl.to_basic_block()

    def install(self, worker: Worker, *, source: Any = None, sink: Any = None, outputs: tuple[str, ...] = ()) -> None:
        """Connect `worker` between this block's ports, or a stock `source` or `sink` inside it.

        outputs: the worker's message outputs.
        """
        self.worker = worker
        before, after = [], []
        if source or self._takes:
            worker.inlet = Inlet(worker, _size(self._takes or np.complex64), worker.input_buffer, source)
            before = [source] if source else [self, worker.inlet.block]
        if sink or self._gives:
            worker.outlet.attach(_size(self._gives or np.complex64), sink)
            worker.set_min_output_buffer(0, BUFFER)
            worker.set_output_multiple(BATCH)  # of the room that it waits for; it may fill less
            after = [sink] if sink else [worker.outlet.block, self]
        self.connect(*before, worker, *(after or [blocks.null_sink(1)]))
        for port in outputs:
            self.message_port_register_hier_out(port)
            self.msg_connect(worker, port, self, port)

    def discard(self) -> None:
        """Instead of a worker, for a sink that was told to write nowhere."""
        self.connect(self, blocks.null_sink(_size(self._takes)))

    def listen(self, port: str, worker: Worker) -> None:
        """Make a worker's message input one of this block's."""
        self.message_port_register_hier_in(port)
        self.msg_connect(self, port, worker, port)

    def set_min_output_buffer(self, *port_and_items: int) -> None:
        """As a stock block's. A larger buffer is faster, and loses more at a lock() or stop()."""
        if self._gives:
            last = self.worker.outlet.block
            last.set_min_output_buffer(0, max(port_and_items[-1], last.min_output_buffer(0)))

    def set_max_output_buffer(self, *port_and_items: int) -> None:
        """As a stock block's. A hierarchical block would shrink the worker's own buffers too."""
        if self._gives:
            self.worker.outlet.block.set_max_output_buffer(0, port_and_items[-1])
