"""A worker's output, kept across restarts; `buffers` says why."""

from collections import deque
from typing import Any

import numpy as np
import pmt
from gnuradio import blocks

from gr_fhadv.blocks.support.buffers import COPY_SECONDS, Items, Ring, final_count, keep_minimum, with_gap
from gr_fhadv.blocks.support.tags import Tag

_SEND_SECONDS = 0.03  # longer than one call of a stock ZMQ sink


class Outlet:
    """A worker's output, queued until there is room. It goes into a stock `sink`, or one that passes it on."""

    def __init__(self, worker: Any) -> None:
        self._worker = worker
        self.block: Any = None
        self._ring = Ring()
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
                keep_minimum(self.block)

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
                start = final_count(self.block.nitems_written, COPY_SECONDS)
            else:
                start = final_count(self.block.nitems_read, _SEND_SECONDS)
            self.pending.extendleft(self._ring.copy(start, stop))
        self.position = self._base + start
        self.tags = [each for each in self._written_tags if each.offset >= self.position] + self.tags
        self._written_tags.clear()
        if start:
            self.tags = with_gap(self.tags, self.position)
