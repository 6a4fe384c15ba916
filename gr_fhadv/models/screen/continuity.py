"""What the earlier windows of a stream add to one window's finding. A window holds only a few hops."""

from gr_fhadv.models.screen.check import Finding

_CONVINCING = 4  # windows in a row, which even the shortest burst of the paper's plan fills
_MOST_DOUBTS = 2


class Continuity:
    """Call it with each window's finding in turn; it returns the one that holds.

    Straight after two windows of a class's hops, plausible ones are that burst's end and the next one's start.
    But a hopper whose windows fit a class only now and then, as with random dwells or a wider band, is foreign.
    """

    def __init__(self) -> None:
        self._last: int = Finding.EMPTY
        self._fitted = self._doubts = 0  # windows that fitted since the last plausible one; runs that ended too soon

    def __call__(self, finding: int) -> int:
        follows_hops, self._last = self._last == Finding.HOPPING and self._fitted > 1, finding
        if finding == Finding.EMPTY:
            self._fitted = self._doubts = 0
        elif finding == Finding.HOPPING:
            self._fitted += 1
            self._doubts *= self._fitted < _CONVINCING
            return Finding.FOREIGN if self._doubts >= _MOST_DOUBTS else finding
        elif finding == Finding.PLAUSIBLE:
            self._doubts += 0 < self._fitted < _CONVINCING
            self._fitted = 0
            return Finding.HOPPING if follows_hops and self._doubts < _MOST_DOUBTS else finding
        return finding
