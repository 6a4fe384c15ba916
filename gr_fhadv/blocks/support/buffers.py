"""A worker's two large buffers, each between it and a stock block.

Python is only fast on large pieces of a stream. But GNU Radio empties every buffer, and counts from 0 again, at each
stop() and lock(). So the large buffers lie inside our blocks, where we save what they hold, and the connections that
users make keep GNU Radio's usual size. Offsets here count the whole stream, across such restarts.
"""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
import pmt
from gnuradio import blocks
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from gr_fhadv.blocks.support.tags import GAP, Tag, tag

Items = NDArray[Any]
_ENDLESS = 1 << 63
_SYSTEM = pmt.intern("system")
_DONE = pmt.cons(pmt.intern("done"), pmt.from_long(1))
_SINK_INPUT = 1 << 16  # items; handing over the usual 4,096 at a time costs 5% of a core at 12.8 MS/s
_COPY_SECONDS, _SEND_SECONDS = 0.002, 0.03  # longer than one call of a copy block, and of a ZMQ sink


def _final(counter: Callable[[int], int], seconds: float) -> int:
    """A neighbour's item counter, once the call that it was in when the flowgraph stopped has had time to end."""
    last = -1
    while last != (last := counter(0)):
        time.sleep(seconds)
    return last


class _Ring:
    """A block's circular output buffer, for reading what is left in it when no more calls will come."""

    def __init__(self) -> None:
        self.size = 0
        self._twice: Items | None = None

    def start(self, writer: Any) -> None:
        # GNU Radio notes a new buffer's size as the maximum, which would make it ignore our minimum next time.
        if writer.max_output_buffer(0) > 0:
            self.size, self._twice = writer.max_output_buffer(0), None
            writer.set_max_output_buffer(0, -1)

    def see(self, items: Items) -> None:
        """The first call's items begin at the buffer's start, and GNU Radio maps the buffer twice in a row."""
        if self._twice is None:
            self._twice = as_strided(items, (2 * self.size,), (items.itemsize,))

    def copy(self, start: int, stop: int) -> list[Items]:
        """The items that GNU Radio counts as `start` to `stop`, if there are any."""
        return (
            [self._twice[start % self.size :][: stop - start].copy()]
            if self._twice is not None and stop > start
            else []
        )


def _with_gap(tags: list[Tag], offset: int) -> list[Tag]:
    """Say that an unknown number of items, those in a buffer outside our block, is missing before `offset`."""
    if any(each.key == GAP and each.offset == offset for each in tags):
        return tags
    return sorted([tag(offset, GAP, {"lost": 0, "restarted": True}), *tags], key=lambda each: each.offset)


class Inlet:
    """A worker's input. It comes from a stock `source`, or else from a stock block that passes ours on.

    That block is needed in any case: it is the only neighbour whose end a Python block can see.
    """

    def __init__(self, worker: Any, itemsize: int, size: int, source: Any = None) -> None:
        self._worker, self.passes_on = worker, source is None
        self.block = source or blocks.head(itemsize, _ENDLESS)
        self.block.set_min_output_buffer(0, size)
        self.ring = _Ring()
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
    def closed(self) -> bool:
        """Whether nothing more will enter the buffer."""
        return bool(self._detail.done())

    @property
    def exhausted(self) -> bool:
        return self.closed and not self._saved and self._base + self.block.nitems_written(0) == self.position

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
        return _with_gap(tags, self._base + start) if gap_due else tags

    def save(self) -> None:
        """Keep what waits in the buffer for the next start."""
        start, stop = self._worker.nitems_read(0), _final(self.block.nitems_written, _COPY_SECONDS)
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


class Outlet:
    """A worker's output, queued until there is room. It goes into a stock `sink`, or one that passes it on."""

    def __init__(self, worker: Any) -> None:
        self._worker = worker
        self.block: Any = None
        self._ring = _Ring()
        self.reset()

    def attach(self, itemsize: int, sink: Any = None) -> None:
        self.block, self._passes_on = sink or blocks.copy(itemsize), sink is None

    def reset(self) -> None:
        self.pending: deque[Items] = deque()
        self.tags: list[Tag] = []
        self._written_tags: deque[Tag] = deque()
        self.position = self._base = 0

    def start(self) -> None:
        self._base = self.position
        if self.block:
            self._ring.start(self._worker)
            self._detail = self.block.detail()
            if self._passes_on:
                self.block.set_enabled(True)
                self.block.set_max_output_buffer(0, -1)  # as in `_Ring.start`

    @property
    def closed(self) -> bool:
        """Whether the blocks downstream have ended."""
        return bool(self.block and self._detail.done())

    @property
    def delivered(self) -> bool:
        """Whether all that was written has left the large buffer."""
        return not self.block or self._base + self.block.nitems_read(0) >= self.position

    def write(self, room: Items) -> int:
        """Move as much of the queue as fits into `room`, with its tags, and return the count."""
        self._ring.see(room)
        count = 0
        while self.pending and count < len(room):
            items = self.pending.popleft()
            fitting = items[: len(room) - count]
            room[count : count + len(fitting)] = fitting
            count += len(fitting)
            if len(fitting) < len(items):
                self.pending.appendleft(items[len(fitting) :])
        if count:
            self._worker.wrote(self.position, count)
            self.position += count
            self._write_tags()
        return count

    def _write_tags(self) -> None:
        due = sorted((each for each in self.tags if each.offset < self.position), key=lambda each: each.offset)
        self.tags = [each for each in self.tags if each.offset >= self.position]
        add = self._worker.add_item_tag
        for offset, key, value, source in due:
            add(0, max(offset - self._base, 0), pmt.intern(key), value, source)
        self._written_tags.extend(due)
        oldest = self.position - self._ring.size
        while self._written_tags and self._written_tags[0].offset < oldest:
            self._written_tags.popleft()

    def detach_from(self, buffer: Items) -> None:
        """Copy any queued items that are a view of `buffer`, which GNU Radio is about to reuse."""
        self.pending = deque(items.copy() if np.may_share_memory(items, buffer) else items for items in self.pending)

    def save(self) -> None:
        """Put what waits in the buffer back into the queue, for the next start."""
        start = stop = self.position - self._base
        if self.block:
            if self._passes_on:
                self.block.set_enabled(False)
                start = _final(self.block.nitems_written, _COPY_SECONDS)
            else:
                start = _final(self.block.nitems_read, _SEND_SECONDS)
            self.pending.extendleft(self._ring.copy(start, stop))
        self.position = self._base + start
        self.tags = [each for each in self._written_tags if each.offset >= self.position] + self.tags
        self._written_tags.clear()
        if start:
            self.tags = _with_gap(self.tags, self.position)
