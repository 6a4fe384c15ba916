"""Verdicts as something that Qt's stock displays can show."""

import time
from typing import Any

import numpy as np

from gr_fhadv.blocks.support.base import Worker
from gr_fhadv.blocks.support.tags import from_pmt
from gr_fhadv.errors import require

_UPDATES_PER_SECOND = 10


class confidences(Worker):
    """Ten times a second, the mean probability of each class over the verdicts since; 0 without a signal.

    The output is a vector of `classes` floats. It ends when the verdicts do.
    """

    def __init__(self, classes: int = 4) -> None:
        require(classes >= 2, "there must be at least two classes")
        Worker.__init__(self, "confidences", gives=(np.float32, classes))
        self._shown, self._recent = np.zeros((1, classes), np.float32), list[list[float]]()
        self.accept("verdicts", self._hear)
        self.reset()

    def reset(self) -> None:
        self._senders_done = False

    def finish(self) -> None:
        self._senders_done = True

    def _hear(self, message: Any) -> None:
        verdict, classes = from_pmt(message), self._shown.shape[1]
        given = len(verdict["probabilities"])
        require(given == classes, f"the model has {given} classes, but this block is set to {classes}")
        self._recent.append([0.0] * classes if verdict["label"] is None else verdict["probabilities"])

    def make(self, room: int) -> bool:
        time.sleep(1 / _UPDATES_PER_SECOND)
        if self._recent:
            self._shown, self._recent = np.mean(self._recent, 0, np.float32)[None], []
        self.emit(self._shown)
        return not self._senders_done
