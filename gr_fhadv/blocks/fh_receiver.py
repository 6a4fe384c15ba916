"""The friendly receiver: a stream in, packets and optionally their bytes out."""

from copy import deepcopy
from dataclasses import asdict

import numpy as np
import pmt

from gr_fhadv.blocks.support.base import Block
from gr_fhadv.blocks.support.sending import PACKET_LENGTH
from gr_fhadv.blocks.support.stretches import StretchWorker
from gr_fhadv.blocks.support.tags import Tag, tag, to_pmt
from gr_fhadv.files import Claim
from gr_fhadv.waveform.burst import DEFAULT_KEY
from gr_fhadv.waveform.choice import choose_plan
from gr_fhadv.waveform.convert import classes_held
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.packets import LinkTally, Packet, Reassembler
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.receiver import Receiver
from gr_fhadv.waveform.retuned import Retuned


class _Receiving(StretchWorker):
    skipping_means = "were not searched for bursts"

    def __init__(
        self, plan: HopPlan, key: str, rate: float | None, origin: float | None, live: bool, bytes_out: bool
    ) -> None:
        gives = np.uint8 if bytes_out else None
        StretchWorker.__init__(self, "fh_receiver", rate, origin, live, gives, usual_rate=plan.sample_rate)
        self._plan, self._key, self._bytes_out = plan, key, bytes_out
        self.tally = LinkTally()
        self._publish = self.offer("packets")
        self.reset()

    def reset(self) -> None:
        super().reset()
        self._reassembler = Reassembler()
        self._bytes_given = self._heard_until = 0

    def begin(self) -> None:
        classes = classes_held(self._plan, self.rate, self.origin, "the stream")
        receiver = Receiver(self._plan, self._key, classes=classes)
        self._retuned = Retuned(receiver, self.rate, self._plan.sample_rate, self.origin, self.stretch_start or 0)

    def feed(self, samples: Samples, tags: list[Tag]) -> None:
        self._take_bursts(self._retuned.process(samples))

    def end(self) -> None:
        self._take_bursts(self._retuned.flush())
        self._announce(self._reassembler.flush())

    def release(self) -> None:
        self.finish()

    def idle(self) -> None:
        """Stock ZMQ blocks hide a stream's end. More may yet come, so only a copy of the receiver is flushed."""
        if self.stretch_start is not None:
            self._take_bursts(deepcopy(self._retuned).flush())

    def _take_bursts(self, bursts: list[Packet]) -> None:
        bursts = [burst for burst in bursts if burst.sample_start >= self._heard_until]  # `idle` may have given them
        for burst in bursts:
            self._heard_until = burst.sample_start + round(self.rate / self._plan.symbol_rate)
        self.tally.add(bursts)
        self._announce(self._reassembler.process(bursts))

    def _announce(self, packets: list[Packet]) -> None:
        for packet in packets:
            fields = asdict(packet)
            payload = to_pmt(fields.pop("payload"))
            self._publish(pmt.cons(to_pmt(fields), payload))
            if self._bytes_out and packet.crc_ok and packet.payload:
                self.emit_tags([tag(self._bytes_given, PACKET_LENGTH, len(packet.payload))])
                self.emit(np.frombuffer(packet.payload, np.uint8))
                self._bytes_given += len(packet.payload)


class fh_receiver(Block):
    """Needs no tags. "packets" gives a PDU for each packet, with the fields of `fhadv receive --json`.

    sample_rate, origin: samples a second, and Hz from the centre to the plan's 0 Hz. None follows the stream's tags.
    bytes_out: also give the payloads whose CRC holds, as a stream with packet_len tags.
    live: skip samples when 0.2 s behind, and count them in `skipped`. `tally` has the totals over bursts, and the BER.
    """

    def __init__(
        self,
        key: str = DEFAULT_KEY,
        sample_rate: float | None = None,
        origin: float | None = None,
        bytes_out: bool = False,
        live: bool = False,
        plan: HopPlan | str | None = None,
    ) -> None:
        self._receiving = _Receiving(choose_plan(plan), key, sample_rate or None, origin, live, bytes_out)
        self._receiving.claim = Claim(reads=[plan])
        self.tally = self._receiving.tally
        Block.__init__(self, "fh_receiver", np.complex64, np.uint8 if bytes_out else None)
        self.install(self._receiving, outputs=("packets",))

    @property
    def skipped(self) -> int:
        return self._receiving.skipped
