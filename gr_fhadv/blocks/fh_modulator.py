"""A stream of the user's own bytes as frequency-hopping bursts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gr_fhadv.blocks.support.base import BUFFER, Block, Worker
from gr_fhadv.blocks.support.sending import send_some
from gr_fhadv.blocks.support.tags import Tag
from gr_fhadv.waveform.burst import DEFAULT_KEY
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.transmitter import Transmitter


class _Modulating(Worker):
    def __init__(self, transmitter: Transmitter, payload_bytes: int) -> None:
        Worker.__init__(self, "fh_modulator", np.uint8, np.complex64)
        self.transmitter, self.most_input = transmitter, payload_bytes
        self._waiting = b""

    def take(self, items: NDArray[Any], start: int, tags: list[Tag]) -> None:
        self._waiting += items.tobytes()
        if len(self._waiting) >= self.most_input:
            self._send(self.most_input)

    def finish(self) -> None:
        self._send(len(self._waiting))

    def _send(self, count: int) -> None:
        self.transmitter.send(self._waiting[:count])
        self._waiting = self._waiting[count:]
        while not self.transmitter.idle:
            send_some(self, self.transmitter, BUFFER)


class fh_modulator(Block):
    """Bytes in, samples out: a burst for each `payload_bytes`, and one for any rest at the end."""

    def __init__(
        self,
        signal_class: int = 0,
        gap: float = 0.0,
        payload_bytes: int = 32,
        amplitude: float = 1.0,
        seed: int = 0,
        key: str = DEFAULT_KEY,
        plan: HopPlan | str | None = None,
        patterns: int | None = None,
    ) -> None:
        self._transmitter = Transmitter(
            signal_class,
            plan=HopPlan.load(plan),
            key=key,
            seed=seed,
            payload_bytes=payload_bytes,
            gap=gap,
            amplitude=amplitude,
            patterns=patterns,
        )
        Block.__init__(self, "fh_modulator", np.uint8, np.complex64)
        self.install(_Modulating(self._transmitter, payload_bytes))

    def set_signal_class(self, signal_class: int) -> None:
        self._transmitter.set_class(signal_class)
