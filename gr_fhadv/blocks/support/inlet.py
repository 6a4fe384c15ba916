"""A worker's input, kept across restarts; `buffers` says why."""

from collections import deque
from typing import Any

import pmt
from gnuradio import blocks

from gr_fhadv.blocks.support.buffers import COPY_SECONDS, Items, Ring, final_count, with_gap
from gr_fhadv.blocks.support.tags import Tag

_ENDLESS = 1 << 63
_SYSTEM = pmt.intern("system")
_DONE = pmt.cons(pmt.intern("done"), pmt.from_long(1))
_SINK_INPUT = 1 << 16  # items; handing over the usual 4,096 at a time costs 5% of a core at 12.8 MS/s


class Inlet:
    """A worker's input. It comes from a stock `source`, or else from a stock block that passes ours on.

    That block is needed in any case: it is the only neighbour whose end a Python block can see.
    """

    def __init__(self, worker: Any, itemsize: int, size: int, source: Any = None) -> None:
        self._worker, self.passes_on = worker, source is None
        self.block = source or blocks.head(itemsize, _ENDLESS)
        self.block.set_min_output_buffer(0, size)
        self.ring = Ring()
        self._ask_for_room()
        self.reset()

    def reset(self, after_gap: bool = False) -> None:
        self._saved: deque[tuple[Items, list[Tag]]] = deque()
        self.position = self._base = 0
        self._gap_due = after_gap

    def _ask_for_room(self) -> None:
        # GNU Radio gives a decimator an input buffer of twice its factor, so pose as one while buffers are made.
        if self.passes_on and self._worker.is_sink:
            self.block.set_relative_rate(1, _SINK_INPUT // 2)

    def start(self) -> None:
        self._detail = self.block.detail()
        self.ring.start(self.block)
        self._base = self.position + sum(len(items) for items, _ in self._saved)
        if self.passes_on:
            self.block.set_relative_rate(1.0)
            self.block.set_length(_ENDLESS)
        discard_done(self.block)

    @property
    def has_saved(self) -> bool:
        return bool(self._saved)

    @property
    def waiting(self) -> int:
        """How many items have entered the buffer and are not read yet."""
        return int(self._base + self.block.nitems_written(0) - self.position)

    @property
    def closed(self) -> bool:
        """Whether nothing more will enter the buffer."""
        return bool(self._detail.done())

    @property
    def exhausted(self) -> bool:
        return self.closed and not self._saved and not self.waiting

    def read(self, available: Items, most: int) -> tuple[Items, list[Tag]]:
        """The next items, which begin at `position`, and their tags. They stay valid until the worker's call ends."""
        if self._saved:
            items, tags = self._saved.popleft()
            stop = self.position + min(most, len(items))
            if most < len(items):
                self._saved.appendleft((items[most:], [each for each in tags if each.offset >= stop]))
            items, tags = items[:most], [each for each in tags if each.offset < stop]
        else:
            items = available[:most]
            tags = self._tags(self.position - self._base, len(items))
        self.position += len(items)
        return items, tags

    def consume(self) -> None:
        if (count := self.position - self._base - self._worker.nitems_read(0)) > 0:
            self._worker.consume(0, count)

    def _tags(self, start: int, count: int) -> list[Tag]:
        found = self._worker.get_tags_in_range(0, start, start + count)
        tags = sorted((Tag(self._base + t.offset, str(t.key), t.value, t.srcid) for t in found), key=lambda t: t.offset)
        gap_due, self._gap_due = self._gap_due, False
        return with_gap(tags, self._base + start) if gap_due else tags

    def save(self) -> None:
        """Keep what waits in the buffer for the next start."""
        start, stop = self._worker.nitems_read(0), final_count(self.block.nitems_written, COPY_SECONDS)
        self._saved += [(items, self._tags(start, len(items))) for items in self.ring.copy(start, stop)]
        self._gap_due = self._gap_due or stop > 0
        self._ask_for_room()

    def close(self) -> None:
        """End the block before the worker, which by itself would go on until it had filled the large buffer."""
        if self.passes_on:
            self.block.set_length(0)
        else:
            self.block._post(_SYSTEM, _DONE)
        self._ask_for_room()


def discard_done(block: Any) -> None:
    """Forget any "done" that a block was sent too late in its last run."""
    while not block.empty_p(_SYSTEM):
        block.delete_head_nowait(_SYSTEM)
