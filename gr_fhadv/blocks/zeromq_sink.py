"""GNU Radio's stock ZMQ PUSH sink, with what it lacks: a sample counter, an end, and a delivered tail."""

import struct
import sys
import time
from collections import deque
from contextlib import suppress

import numpy as np
import psutil
from gnuradio import zeromq

from gr_fhadv.blocks.support import tags as keys
from gr_fhadv.blocks.support.addresses import HIGH_WATER_MARK, POLL_MS, opening, tcp_address
from gr_fhadv.blocks.support.base import Block, Worker
from gr_fhadv.blocks.support.buffers import Items
from gr_fhadv.blocks.support.tags import Tag, tag

_QUIET_CHECKS, _CHECK_SECONDS = 8, 0.02  # time enough for ZMQ's thread to refill the kernel's queue if it has more


def _still_sending(port: int) -> bool:
    """Whether a peer has yet to acknowledge some bytes. Only Linux tells that; elsewhere, whether one is connected."""
    links = psutil.Process().net_connections("tcp")
    links = [link for link in links if link.laddr.port == port and link.status == psutil.CONN_ESTABLISHED]
    if sys.platform != "linux":
        return bool(links)
    import fcntl
    import termios

    for link in links:
        with suppress(OSError):  # it has just closed
            if struct.unpack("i", fcntl.ioctl(link.fd, termios.TIOCOUTQ, bytes(4)))[0]:
                return True
    return False


class _Stamping(Worker):
    """Positions count the transmitter's samples, lost ones included, so they hold along a chain of links."""

    def __init__(self, port: int) -> None:
        Worker.__init__(self, "zeromq_sink", np.complex64, np.complex64)
        self._port = port
        self.reset()

    def reset(self) -> None:
        self._last: Items = np.zeros(0, np.complex64)
        self._last_tags: list[Tag] = []
        self.sent = self._lead = self._quiet = 0
        self._leads = deque([(0, 0)])  # (offset, position - offset), for each gap that is still to be sent

    def take(self, items: Items, start: int, tags: list[Tag]) -> None:
        # The newest sample waits, since it may turn out to be the one that must carry the end tag.
        stop = start + len(items) - 1
        self._send([self._last, items[:-1]], self._last_tags + [each for each in tags if each.offset < stop])
        self._last, self._last_tags = items[-1:].copy(), [each for each in tags if each.offset == stop]

    def release(self) -> None:
        self._send([self._last], self._last_tags)
        self._last, self._last_tags = self._last[:0], []

    def finish(self) -> None:
        """The end tag says whether its sample is the stream's last, or padding because that has already gone."""
        self.emit_tags([tag(self.sent, keys.END, bool(len(self._last)))])
        self.emit(np.zeros(1 - len(self._last), np.complex64))
        self.release()

    def _send(self, parts: list[Items], tags: list[Tag]) -> None:
        for each in tags:
            if each.key == keys.GAP:
                gap = each.python
                self._lead = gap["position"] - each.offset if "position" in gap else self._lead + gap["lost"]
                self._leads.append((each.offset, self._lead))
        self.emit_tags(tags)
        for part in parts:
            self.emit(part)
            self.sent += len(part)

    def wrote(self, start: int, count: int) -> None:
        """The stock sink cuts its messages where we cut our output, so each begins with a position."""
        while len(self._leads) > 1 and self._leads[1][0] <= start:
            self._leads.popleft()
        marks = [(start, self._leads[0][1]), *(mark for mark in self._leads if start < mark[0] < start + count)]
        self.emit_tags([tag(offset, keys.POSITION, offset + lead) for offset, lead in marks])

    def may_leave(self) -> bool:
        """A sender that exits loses whatever is still queued, so wait until the queues stay empty."""
        time.sleep(_CHECK_SECONDS)
        self._quiet = 0 if _still_sending(self._port) else self._quiet + 1
        return self._quiet >= _QUIET_CHECKS


class zeromq_sink(Block):
    """Binds `address` (a bare port means loopback) and waits while nobody reads. None sends nowhere."""

    def __init__(self, address: str | int | None = 5555) -> None:
        Block.__init__(self, "zeromq_sink", np.complex64)
        self._stamping = None
        if address is None:
            self.discard()
            return
        endpoint, port = tcp_address(address)
        with opening(endpoint):
            sink = zeromq.push_sink(8, 1, endpoint, POLL_MS, True, HIGH_WATER_MARK)
        self._stamping = _Stamping(port)
        self.install(self._stamping, sink=sink)

    @property
    def sent(self) -> int:
        """The samples of this stream so far."""
        return self._stamping.sent if self._stamping else 0
