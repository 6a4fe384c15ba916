"""BPSK frequency-hopping bursts, with burst, class and hop tags."""

import numpy as np

from gr_fhadv.blocks.support.base import Block, Worker
from gr_fhadv.blocks.support.sending import send_some
from gr_fhadv.errors import require
from gr_fhadv.files import Claim
from gr_fhadv.waveform.burst import DEFAULT_KEY
from gr_fhadv.waveform.choice import choose_plan
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.transmitter import Transmitter


class _Sending(Worker):
    def __init__(self, transmitter: Transmitter) -> None:
        Worker.__init__(self, "fh_source", gives=np.complex64)
        self._transmitter = transmitter

    def reset(self) -> None:
        self._transmitter.rewind()

    def make(self, room: int) -> bool:
        return send_some(self, self._transmitter, room)


class fh_source(Block):
    """Samples at the plan's rate. `seconds` 0 never ends; `gap` is in seconds, `amplitude` an RMS.

    signal_class: a class of the plan, or -1 for each in turn. payload: text or bytes to send over and
    over; empty sends a test pattern. plan: a TOML file, or empty for the paper's.
    patterns: the number of hop patterns that each class cycles through; 0 or None gives every burst fresh hops.
    """

    def __init__(
        self,
        signal_class: int = 0,
        seconds: float = 0.0,
        gap: float = 0.0,
        payload: str | bytes | None = None,
        payload_bytes: int = 32,
        amplitude: float = 1.0,
        seed: int = 0,
        key: str = DEFAULT_KEY,
        plan: HopPlan | str | None = None,
        patterns: int | None = None,
    ) -> None:
        require(0 <= seconds <= 1e9, "seconds must be 0 (endless) to a billion")
        hop_plan = choose_plan(plan)
        self.transmitter = Transmitter(
            signal_class,
            plan=hop_plan,
            key=key,
            seed=seed,
            payload=(payload.encode() if isinstance(payload, str) else payload) or None,
            payload_bytes=payload_bytes,
            gap=gap,
            amplitude=amplitude,
            patterns=patterns,
            limit=round(seconds * hop_plan.sample_rate) if seconds else None,
        )
        Block.__init__(self, "fh_source", gives=np.complex64)
        self.install(_Sending(self.transmitter))
        self.worker.claim = Claim(reads=[plan])

    def set_signal_class(self, signal_class: int) -> None:
        """Takes effect with the next burst."""
        self.transmitter.set_class(signal_class)
