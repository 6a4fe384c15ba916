"""GNU Radio's stock ZMQ PULL source, with gaps counted, the stream's end honoured and its death noticed."""

import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pmt
from gnuradio import zeromq
from numpy.typing import NDArray

from gr_fhadv.blocks.support import tags as keys
from gr_fhadv.blocks.support.addresses import HIGH_WATER_MARK, POLL_MS, opening, tcp_address
from gr_fhadv.blocks.support.base import Block, Worker
from gr_fhadv.blocks.support.failure import fail, tell
from gr_fhadv.blocks.support.tags import Tag, tag
from gr_fhadv.errors import FhadvError

_THREADS = Path("/proc/self/task")
_WATCH_SECONDS = 0.15
_MISSES = 5


def _thread_runs(name: str) -> bool:
    for task in _THREADS.iterdir():
        with suppress(OSError):  # it has just ended
            if (task / "comm").read_text().strip() == name[:15]:
                return True
    return False


class _Checking(Worker):
    def __init__(self, address: str) -> None:
        Worker.__init__(self, "zeromq_source", np.complex64, np.complex64)
        self._address = address
        self.received = self.lost = self.gaps = self._lead = 0
        self.first_arrival = self.last_arrival = 0.0
        self._watching = threading.Event()

    def starting(self) -> None:
        self._watching = threading.Event()
        if _THREADS.is_dir():
            threading.Thread(target=self._watch, args=(self._watching,), daemon=True).start()

    def stopping(self) -> None:
        self._watching.set()

    def _watch(self, stopped: threading.Event) -> None:
        """A bad frame kills the stock source's thread, and nothing but the thread's absence shows that."""
        name, misses = f"{self.upstream.name()}{self.upstream.unique_id()}", 0
        while misses < _MISSES:
            if stopped.wait(_WATCH_SECONDS):
                return
            misses = 0 if _thread_runs(name) or self.upstream.detail().done() else misses + 1
        cause = "the sender must send complex samples with Pass Tags on"
        fail(self.title, FhadvError(f"{self._address} sent a malformed frame; {cause}"))

    def take(self, items: NDArray[Any], start: int, tags: list[Tag]) -> None:
        ends = [each.offset + 1 for each in tags if each.key == keys.END]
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
            self.end_early()
            self._watching.set()
            # By itself the stock source would poll for ever.
            self.upstream._post(pmt.intern("system"), pmt.cons(pmt.intern("done"), pmt.from_long(1)))

    def _check(self, stamp: Tag) -> Tag | None:
        position = int(stamp.python)
        missing, self._lead = position - stamp.offset - self._lead, position - stamp.offset
        if not missing:
            return None
        lost = missing if missing > 0 else position
        self.lost, self.gaps = self.lost + lost, self.gaps + 1
        cause = "the sender started again (what it had queued cannot be counted)" if missing < 0 else "a gap"
        tell(f"{self._address}: {cause} after {stamp.offset} samples; {lost} samples lost, {self.lost} in all")
        return tag(stamp.offset, keys.GAP, {"lost": lost, "position": position, "restarted": missing < 0})


class zeromq_source(Block):
    """Connects to `address` (a bare port means loopback). `link` counts received and lost samples and gaps."""

    def __init__(self, address: str | int = 5555) -> None:
        endpoint, _ = tcp_address(address)
        with opening(endpoint):
            source = zeromq.pull_source(8, 1, endpoint, POLL_MS, True, HIGH_WATER_MARK)
        Block.__init__(self, "zeromq_source", gives=np.complex64)
        self.link = _Checking(endpoint)
        self.install(self.link, source=source)
