"""The scheduling that all our blocks share: every item and tag delivered, restarts survived, and errors made loud."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pmt
from gnuradio import gr

from gr_fhadv.blocks.support.buffers import Items
from gr_fhadv.blocks.support.failure import fail
from gr_fhadv.blocks.support.hooks import IDLE_SECONDS, Hooks
from gr_fhadv.blocks.support.inlet import Inlet, discard_done
from gr_fhadv.blocks.support.outlet import Outlet
from gr_fhadv.blocks.support.runs import Run, current_run
from gr_fhadv.blocks.support.tags import END_OF_BURST, Tag, to_pmt
from gr_fhadv.files import Claim

BUFFER = 1 << 20  # items; with GNU Radio's 8,192, most of the time would go on calls into Python
BATCH = BUFFER // 4
# Seconds that a worker waits for a batch to gather. A sink delays no stream, so it waits longer, for half of what it
# can take: the classifier needs a third less time for each window when it gets eight at once.
_PATIENCE, _SINK_PATIENCE = 0.004, 0.02
_GATHER_POLL_SECONDS = 0.002  # a source that is faster than real time fills a batch in about this long
_DRAIN_SECONDS = 0.004
_SOURCE_POLL_MS = 10  # how soon a source that had nothing to give is asked again, unless a message wakes it first
_DONE = -1
_alive: list["Worker"] = []


class Worker(Hooks, gr.basic_block):
    """The Python part of a `Block`. A subclass gives the `Hooks` that it needs.

    takes, gives: the NumPy types of its input and output streams, or None.
    Offsets count from the stream's first item, and go on across lock() and unlock() or stop() and start(). Items that
    GNU Radio drops then are marked by a gap tag. A stream that has ended is followed by `reset` and a new one.
    """

    def __init__(self, name: str, takes: Any = None, gives: Any = None) -> None:
        # GNU Radio never calls a sink whose input is empty, so it could not finish. An unused output gets it called.
        self.is_sink = bool(takes and not gives)
        output = np.uint8 if self.is_sink else gives
        gr.basic_block.__init__(self, name, [takes] if takes else None, [output] if output else None)
        self.title, self.stopped, self.failed = name, False, False
        # Upstream fills one half of a sink's buffer while the sink works on the other.
        self.most_input, self.input_buffer = BUFFER, 2 * BUFFER if self.is_sink else BUFFER
        self.claim = Claim()
        self.inlet: Inlet | None = None
        self.outlet, self._gives = Outlet(self), gives
        self._run: Run | None = None
        self._handlers: dict[Any, Callable[[Any], None]] = {}
        self._ended = False  # nothing more will be emitted
        self._interrupted = self._refused = False  # why the last run stopped early: stop() or lock(), or downstream
        self.set_tag_propagation_policy(gr.TPP_DONT)
        self.set_msg_handler(pmt.intern("system"), self._handle_system)
        if self.is_sink:
            self.set_max_noutput_items(1)  # the scheduler calls forecast() once for each halving of this
        if not takes and gives:
            self.set_blkd_input_timer_value(_SOURCE_POLL_MS)
        # GNU Radio keeps no reference to a Python block, and crashes if it is collected while connected.
        _alive[:] = [worker for worker in _alive if not worker.stopped] + [self]

    # What a subclass may call.

    def emit(self, items: Items) -> None:
        """Queue output. Do not change `items` afterwards."""
        if len(items):
            self.outlet.pending.append(items)

    def emit_tags(self, tags: list[Tag]) -> None:
        """Queue tags for items that have not gone downstream yet."""
        self.outlet.tags += tags

    def end_early(self) -> None:
        """End the stream after what has been emitted."""
        self._ended = True

    def offer(self, port: str) -> Callable[[Any], None]:
        """Add a message output, and return the function that publishes dictionaries or PMTs on it."""
        name = pmt.intern(port)
        self.message_port_register_out(name)
        return lambda value: self.message_port_pub(name, to_pmt(value) if isinstance(value, dict) else value)

    def accept(self, port: str, handler: Callable[[Any], None]) -> None:
        """Add a message input, for any number of senders."""

        def handle(message: Any) -> None:
            self._guarded(lambda: handler(message))

        handle.__name__ = f"handle_{port}"  # GNU Radio looks the handler up by name
        setattr(self, handle.__name__, handle)
        name = pmt.intern(port)
        self._handlers[name] = handle
        self.message_port_register_in(name)
        self.set_msg_handler(name, handle)

    @property
    def flowgraph_failed(self) -> bool:
        """Whether any of our blocks in this flowgraph has failed."""
        return self._run is not None and any(worker.failed for worker in list(self._run.workers))

    @property
    def upstream(self) -> Any:
        """The stock block that feeds this one."""
        return self.inlet and self.inlet.block

    # What GNU Radio calls.

    def start(self) -> bool:
        self.stopped = False
        self._guarded(self._start)
        return True

    def stop(self) -> bool:
        self._guarded(self._stop)
        self.claim.release()
        self.stopped = True
        return True

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        """Wait for input only if nothing else is to be done. The scheduler asks again at least four times a second."""
        inlet, outlet = self.inlet, self.outlet
        busy = not inlet or outlet.pending or self._ended or inlet.has_saved or inlet.closed or outlet.closed
        return [0 if busy or time.monotonic() >= self._idle_at else 1] * ninputs

    def general_work(self, input_items: list[Items], output_items: list[Items]) -> int:
        return int(self._guarded(lambda: self._work(input_items, output_items[0])))

    def _handle_system(self, message: Any) -> None:
        """Each sender says "done" as it ends. GNU Radio would stop listening at the first, and we do at the last."""
        self._senders -= 1
        if self._senders <= 0 and not self.inlet:
            for port, handle in self._handlers.items():
                while not self.empty_p(port):
                    handle(self.delete_head_nowait(port))
            if self._gives and self._handlers:
                self._guarded(self.finish)
            else:
                self.system_handler(message)

    def _guarded(self, action: Callable[[], Any]) -> Any:
        try:
            return action()
        except Exception as error:
            self._ended = self.failed = True
            fail(self.title, error)
            return _DONE

    def _start(self) -> None:
        last, self._run = self._run, (run := current_run(self))
        run.workers.add(self)
        self._senders, self._gathered, self._idle_at = run.senders_to(self), False, math.inf
        discard_done(self)
        moved = last is not None and last.workers is not run.workers
        if moved:
            run.drop_other_listeners(self)
        if last and self._stream_is_over(run, moved):
            if self.inlet:
                self.inlet.reset(after_gap=self._refused and not moved)
            self.outlet.reset()
            self._ended = self.failed = False
            self.reset()
        if self.inlet:
            self.inlet.start()
        self.outlet.start()
        self.claim.hold()
        self.starting()

    def _stream_is_over(self, run: Run, moved: bool) -> bool:
        is_fed = self.inlet.passes_on if self.inlet else bool(self._handlers)
        if self._ended and not is_fed:
            # A finite source plays again in a second run, but not while blocks still hold part of the first.
            return moved or not (run.unlocking or any(worker._interrupted for worker in list(run.workers)))
        return bool(self.inlet or self._handlers) and (moved or self.failed or not self._interrupted)

    def _stop(self) -> None:
        streams, done = bool(self.inlet or self._gives), self.detail().done()
        self._interrupted, self._refused = streams and not done, done and not self._ended
        if self.inlet and done:
            self.inlet.close()
        elif self.inlet:
            self.inlet.save()
        if self._gives and not (done and (self._ended or self.inlet)):
            self.outlet.save()
        self.stopping()

    def _work(self, inputs: list[Items], room: Items) -> int:
        inlet, outlet = self.inlet, self.outlet
        if self.failed or outlet.closed:
            return _DONE
        if inlet:
            inlet.ring.see(inputs[0])
        if self._ended and not outlet.pending:
            if outlet.delivered and self.may_leave():
                return _DONE
            time.sleep(_DRAIN_SECONDS)
        elif not outlet.pending and inlet:
            self._read(inlet, inputs[0])
        elif not outlet.pending:
            self._ended = not self.make(len(room))
        written = outlet.write(room)
        if inlet:
            outlet.detach_from(inputs[0])
            inlet.consume()
        return written

    def _read(self, inlet: Inlet, available: Items) -> None:
        batch, patience = (self.most_input // 2, _SINK_PATIENCE) if self.is_sink else (BATCH, _PATIENCE)
        enough = 1 if self._gathered or inlet.closed else min(batch, self.most_input)
        if len(available) >= enough or inlet.has_saved:
            start = inlet.position
            self._take_packets(*inlet.read(available, self.most_input), start)
            self._gathered, self._idle_at = False, time.monotonic() + IDLE_SECONDS
        elif len(available):
            self._gathered = True
            deadline = time.monotonic() + patience
            while inlet.waiting < enough and not inlet.closed and time.monotonic() < deadline:
                time.sleep(_GATHER_POLL_SECONDS)
        elif inlet.exhausted:
            self._ended = True
            if inlet.position:
                self.finish()
        elif time.monotonic() >= self._idle_at:
            self._idle_at = math.inf
            self.idle()

    def _take_packets(self, items: Items, tags: list[Tag], start: int) -> None:
        first = start
        for stop in sorted({each.offset + 1 for each in tags if each.key == END_OF_BURST}):
            self.take(items[first - start : stop - start], first, [t for t in tags if first <= t.offset < stop])
            self.release()
            first = stop
        if first < start + len(items):
            self.take(items[first - start :], first, [t for t in tags if t.offset >= first])
