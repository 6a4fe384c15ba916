"""The scheduling that all our blocks share: every sample and tag delivered, and errors made loud."""

from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pmt
from gnuradio import blocks, gr
from numpy.typing import NDArray

from gr_fhadv.blocks.support.failure import fail
from gr_fhadv.blocks.support.tags import Tag, to_pmt

BUFFER = 1 << 20  # samples; GNU Radio's default would spend most of the time on calls into Python
DONE = -1
_alive: list["Worker"] = []


class Worker(gr.basic_block):
    """A block that queues its output. A source gives `make`; any other gives `take` and `finish`."""

    def __init__(self, name: str, takes: Any = None, gives: Any = None) -> None:
        gr.basic_block.__init__(self, name, [takes] if takes else None, [gives] if gives else None)
        self.title, self.stopped = name, False
        self.upstream: Any = None
        self.most_input = self.input_buffer = BUFFER
        self.reads_files: tuple[Path, ...] = ()
        self._pending: deque[NDArray[Any]] = deque()
        self._held = self._consumed = 0
        self._ended = False
        self.set_tag_propagation_policy(gr.TPP_DONT)
        if gives:
            self.set_min_output_buffer(0, BUFFER)
        # GNU Radio keeps no reference to a Python block, and crashes if it is collected while connected.
        _alive[:] = [worker for worker in _alive if not worker.stopped] + [self]

    def make(self, room: int) -> bool:
        """Emit up to `room` items; False when there will be no more."""
        raise NotImplementedError

    def take(self, items: NDArray[Any], start: int, tags: list[Tag]) -> None:
        """`items` begin at offset `start`, and are GNU Radio's own buffer: copy what must be kept."""
        raise NotImplementedError

    def finish(self) -> None:
        """The input has ended."""

    def wrote(self, start: int, count: int) -> None:
        """These output items are about to go downstream, and can still be tagged."""

    def may_leave(self) -> bool:
        """Asked again and again once all output is out; it may sleep briefly."""
        return True

    def starting(self) -> None:
        """Called in the block's own thread, before its first work."""

    def stopping(self) -> None:
        """Called whenever the flowgraph stops; it may be started again."""

    def emit(self, items: NDArray[Any]) -> None:
        if len(items):
            self._pending.append(items)

    def emit_tags(self, tags: list[Tag]) -> None:
        for offset, key, value, source in tags:
            self.add_item_tag(0, offset, pmt.intern(key), value, source)

    def end_early(self) -> None:
        self._ended = True

    def offer(self, port: str) -> Callable[[Any], None]:
        """Add a message output, and return the function that publishes plain values or PMTs on it."""
        name = pmt.intern(port)
        self.message_port_register_out(name)
        return lambda value: self.message_port_pub(name, to_pmt(value) if isinstance(value, dict) else value)

    def accept(self, port: str, handler: Callable[[Any], None]) -> None:
        """Add a message input."""

        def handle(message: Any) -> None:
            self._guarded(lambda: handler(message))

        handle.__name__ = f"handle_{port}"  # GNU Radio looks the handler up by name
        setattr(self, handle.__name__, handle)
        self.message_port_register_in(pmt.intern(port))
        self.set_msg_handler(pmt.intern(port), handle)

    def _guarded(self, action: Callable[[], Any]) -> Any:
        try:
            return action()
        except Exception as error:
            self._ended = True
            fail(self.title, error)
            return DONE

    def start(self) -> bool:
        self.stopped = False
        self._guarded(self.starting)
        return True

    def stop(self) -> bool:
        self._guarded(self.stopping)
        self.stopped = True
        return True

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        needs_input = ninputs and not (self._pending or self._ended or self.upstream.detail().done())
        return [self._held + bool(needs_input)] * ninputs

    def general_work(self, input_items: list[NDArray[Any]], output_items: list[NDArray[Any]]) -> int:
        return int(self._guarded(lambda: self._work(input_items, output_items)))

    def _work(self, inputs: list[NDArray[Any]], outputs: list[NDArray[Any]]) -> int:
        if not self._pending and not self._ended:
            if inputs:
                self._read(inputs[0])
            else:
                self._ended = not self.make(len(outputs[0]))
        elif not self._pending:
            return DONE if self.may_leave() else 0
        written = 0
        while self._pending and written < len(outputs[0]):
            items = self._pending.popleft()
            count = min(len(items), len(outputs[0]) - written)
            outputs[0][written : written + count] = items[:count]
            written += count
            if count < len(items):
                self._pending.appendleft(items[count:])
        self._release(inputs)
        if written:
            self.wrote(self.nitems_written(0), written)
        return written

    def _release(self, inputs: list[NDArray[Any]]) -> None:
        """Output that is a view of GNU Radio's input buffer must be copied before that is reused."""
        for index, items in enumerate(self._pending):
            if inputs and np.may_share_memory(items, inputs[0]):
                self._pending[index] = items.copy()
        if self._consumed:
            self.consume(0, self._consumed)
            self._consumed = 0

    def _read(self, items: NDArray[Any]) -> None:
        # One item always stays in the buffer: the scheduler stops a block whose input is empty and has
        # ended without calling it again, which would lose the last partial window.
        start, fresh = self.nitems_read(0) + self._held, items[self._held :][: self.most_input]
        if len(fresh):
            found = self.get_tags_in_range(0, start, start + len(fresh))
            tags = [Tag(t.offset, str(t.key), t.value, t.srcid) for t in found]
            self.take(fresh, start, sorted(tags, key=lambda each: each.offset))
            self._consumed, self._held = self._held + len(fresh) - 1, 1
        elif self.upstream.detail().done() and self.upstream.nitems_written(0) == start:
            self._ended = True
            self.finish()


def files_being_replayed() -> list[Path]:
    return [path for worker in _alive for path in worker.reads_files]


def _signature(kind: Any) -> Any:
    return gr.io_signature(1, 1, np.dtype(kind).itemsize) if kind else gr.io_signature(0, 0, 0)


class Block(gr.hier_block2):
    """A worker behind a stock copy block, the only neighbour whose end a Python block can see."""

    def __init__(self, name: str, takes: Any = None, gives: Any = None) -> None:
        gr.hier_block2.__init__(self, name, _signature(takes), _signature(gives))
        self._takes, self._gives = takes, gives

    def install(self, worker: Worker, *, source: Any = None, sink: Any = None, outputs: tuple[str, ...] = ()) -> None:
        """Connect `worker` between this block's ports, or a stock `source` or `sink` inside it."""
        self.worker = worker
        worker.upstream = source or blocks.copy(np.dtype(self._takes).itemsize)
        worker.upstream.set_min_output_buffer(0, worker.input_buffer)
        chain = [worker.upstream, worker] if source else [self, worker.upstream, worker]
        self.connect(*chain, *([sink] if sink else [self] if self._gives else []))
        for port in outputs:
            self.message_port_register_hier_out(port)
            self.msg_connect(worker, port, self, port)

    def discard(self) -> None:
        """Instead of a worker, for a sink that was told to write nowhere."""
        self.connect(self, blocks.null_sink(np.dtype(self._takes).itemsize))

    def listen(self, port: str, worker: Worker) -> None:
        self.message_port_register_hier_in(port)
        self.msg_connect(self, port, worker, port)
