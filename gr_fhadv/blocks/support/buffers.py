"""A worker's two large buffers, each between it and a stock block.

Python is only fast on large pieces of a stream. But GNU Radio empties every buffer, and counts from 0 again, at each
stop() and lock(). So the large buffers lie inside our blocks, where we save what they hold, and the connections that
users make keep GNU Radio's usual size. Offsets here count the whole stream, across such restarts.
"""

import time
from collections.abc import Callable
from typing import Any

from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from gr_fhadv.blocks.support.tags import GAP, Tag, tag

Items = NDArray[Any]
COPY_SECONDS = 0.002  # longer than one call of a stock block that only copies


def final_count(counter: Callable[[int], int], seconds: float) -> int:
    """A neighbour's item counter, once the call that it was in when the flowgraph stopped has had time to end."""
    last = -1
    while last != (last := counter(0)):
        time.sleep(seconds)
    return last


def keep_minimum(block: Any) -> None:
    """GNU Radio 3.10.5 notes a buffer's size as the block's maximum, and would then ignore its minimum next time."""
    if block.min_output_buffer(0) > 0:
        block.set_max_output_buffer(0, -1)


class Ring:
    """A block's circular output buffer, for reading what is left in it when no more calls will come."""

    def __init__(self) -> None:
        self.size = 0
        self._detail: Any = None
        self._twice: Items | None = None

    def start(self, writer: Any) -> None:
        if writer.detail() is not self._detail:  # unlock() keeps the buffer, and start() makes another
            self._detail, self._twice = writer.detail(), None
            self.size = writer.min_output_buffer(0)  # ours are whole pages of memory, so they are not rounded up
        keep_minimum(writer)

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


def with_gap(tags: list[Tag], offset: int) -> list[Tag]:
    """Say that an unknown number of items, those in a buffer outside our block, is missing before `offset`."""
    if any(each.key == GAP and each.offset == offset for each in tags):
        return tags
    return sorted([tag(offset, GAP, {"lost": 0, "restarted": True}), *tags], key=lambda each: each.offset)
