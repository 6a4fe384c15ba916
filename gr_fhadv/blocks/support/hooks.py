"""What a block's author writes."""

from gr_fhadv.blocks.support.buffers import Items
from gr_fhadv.blocks.support.tags import Tag

IDLE_SECONDS = 0.5  # longer than the pauses of a live stream


class Hooks:
    """What a `Worker` calls, in the block's own thread. A source gives `make`; a block with an input gives `take`."""

    def make(self, room: int) -> bool:
        """Emit up to `room` items, or none while waiting for a message; False when there will be no more."""
        raise NotImplementedError

    def take(self, items: Items, start: int, tags: list[Tag]) -> None:
        """`items` begin at offset `start`, and are GNU Radio's own buffer: copy what must be kept."""
        raise NotImplementedError

    def release(self) -> None:
        """The last item taken ended a packet (it had a tx_eob tag): emit all that is held back."""

    def idle(self) -> None:
        """No input has come for IDLE_SECONDS. More may follow, since upstream may only be slow."""

    def finish(self) -> None:
        """The input has ended; for a source with message inputs, all their senders have."""

    def reset(self) -> None:
        """Another stream follows, whose offsets count from 0: forget the last one."""

    def wrote(self, start: int, count: int) -> None:
        """These output items are about to go downstream, and can still be tagged."""

    def may_leave(self) -> bool:
        """Asked again and again once all output is out; it may sleep briefly."""
        return True

    def starting(self) -> None:
        """Called at each start and unlock, before any block works."""

    def stopping(self) -> None:
        """Called at each stop and lock, and at the stream's end."""
