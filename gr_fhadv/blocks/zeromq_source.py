"""GNU Radio's stock ZMQ PULL source, with gaps counted, the stream's end honoured and its death noticed."""

import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import zmq
from gnuradio import zeromq

from gr_fhadv.blocks.support import tags as keys
from gr_fhadv.blocks.support.addresses import HIGH_WATER_MARK, POLL_MS, opening, tcp_address
from gr_fhadv.blocks.support.base import Block, Worker
from gr_fhadv.blocks.support.buffers import Items
from gr_fhadv.blocks.support.failure import fail, tell_loss
from gr_fhadv.blocks.support.tags import Tag, tag
from gr_fhadv.errors import FhadvError

_THREADS = Path("/proc/self/task")
_WATCH_SECONDS = 0.15
_MISSES = 5
_ASK_EVERY = 10  # looks by the watchdog, while nothing has arrived
_OTHER_SENDERS = {"PUB": zmq.SUB, "REP": zmq.REQ}  # GNU Radio's other sinks, and the socket that each would accept


def _find_thread(name: str) -> Path | None:
    """Linux's folder for this process's thread of that name; it goes when the thread ends."""
    for task in _THREADS.iterdir():
        with suppress(OSError):  # it has just ended
            if (task / "comm").read_text().strip() == name[:15]:
                return task
    return None


def _accepts(address: str, kind: int) -> bool:
    """Whether the sender completes ZMQ's handshake with a socket of this kind. Nothing is requested from it."""
    with (
        zmq.Context() as context,
        context.socket(kind) as socket,
        socket.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED) as monitor,
    ):
        socket.linger, socket.reconnect_ivl = 0, -1
        socket.connect(address)
        accepted = bool(monitor.poll(1000 * _WATCH_SECONDS))
        socket.disable_monitor()
    return accepted


class _Checking(Worker):
    def __init__(self, address: str) -> None:
        Worker.__init__(self, "zeromq_source", np.complex64, np.complex64)
        self._address = address
        self._watching = threading.Event()
        self.reset()

    def reset(self) -> None:
        self.received = self.lost = self.gaps = self._lead = 0
        self.first_arrival = self.last_arrival = 0.0
        self._closed = False

    def starting(self) -> None:
        self._watching = threading.Event()
        threading.Thread(target=self._watch, args=(self._watching,), daemon=True).start()

    def stopping(self) -> None:
        self._watching.set()

    def _watch(self, stopped: threading.Event) -> None:
        if fault := self._find_fault(stopped):
            fail(self.title, FhadvError(f"{self._address} {fault}"))

    def _find_fault(self, stopped: threading.Event) -> str | None:
        """The stock source waits in silence on the wrong kind of sender, and a bad frame kills only its thread."""
        name, misses, looks = f"{self.upstream.name()}{self.upstream.unique_id()}", 0, 0
        thread = None
        while not stopped.wait(_WATCH_SECONDS):
            looks += 1
            thread = thread or (_find_thread(name) if _THREADS.is_dir() else Path())  # elsewhere we cannot tell
            alive = (thread and thread.exists()) or self.upstream.detail().done()
            if (misses := 0 if alive else misses + 1) >= _MISSES:
                return "sent a malformed frame; the sender must send complex samples with Pass Tags on"
            for sender, kind in _OTHER_SENDERS.items():
                if not self.received and looks % _ASK_EVERY == 0 and _accepts(self._address, kind):
                    return f"is a {sender} socket; send with zeromq_sink, or a stock ZMQ PUSH Sink with Pass Tags on"
        return None

    def take(self, items: Items, start: int, tags: list[Tag]) -> None:
        if self._closed:
            return
        ends = [each.offset + bool(each.python) for each in tags if each.key == keys.END]  # false marks padding
        stop = min([start + len(items), *ends])
        gaps = [gap for each in tags if each.key == keys.POSITION and each.offset < stop and (gap := self._check(each))]
        replaced = {gap.offset for gap in gaps}
        passed = [
            each
            for each in tags
            if each.offset < stop
            and each.key not in (keys.POSITION, keys.END)
            and not (each.key == keys.GAP and each.offset in replaced)
        ]
        self.emit_tags(gaps + passed)
        self.emit(items[: stop - start])
        self.received, self.last_arrival = stop, time.monotonic()
        self.first_arrival = self.first_arrival or self.last_arrival
        if ends:
            self._closed = True
            self.end_early()

    def _check(self, stamp: Tag) -> Tag | None:
        position = int(stamp.python)
        missing, self._lead = position - stamp.offset - self._lead, position - stamp.offset
        if not missing:
            return None
        lost = missing if missing > 0 else position
        self.lost, self.gaps = self.lost + lost, self.gaps + 1
        cause = "the sender started again (what it had queued cannot be counted)" if missing < 0 else "a gap"
        tell_loss(self._address, f"{cause} after {stamp.offset} samples; {lost} samples lost, {self.lost} in all")
        return tag(stamp.offset, keys.GAP, {"lost": lost, "position": position, "restarted": missing < 0})


class zeromq_source(Block):
    """Connects to `address` (a bare port means loopback). `link` counts received and lost samples and gaps."""

    def __init__(self, address: str | int = 5555) -> None:
        endpoint, _ = tcp_address(address)
        with opening(endpoint):
            source = zeromq.pull_source(8, 1, endpoint, POLL_MS, True, HIGH_WATER_MARK)
        source.set_blkd_input_timer_value(1)  # ms; it has already waited in its poll, and would rest 250 more
        Block.__init__(self, "zeromq_source", gives=np.complex64)
        self.link = _Checking(endpoint)
        self.install(self.link, source=source)
