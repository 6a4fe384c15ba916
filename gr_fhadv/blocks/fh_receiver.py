"""The friendly receiver: a stream in, packets and optionally their bytes out."""

from dataclasses import asdict

import numpy as np
import pmt

from gr_fhadv.blocks.support.base import Block
from gr_fhadv.blocks.support.stretches import StretchWorker
from gr_fhadv.blocks.support.tags import Tag, to_pmt
from gr_fhadv.waveform.burst import DEFAULT_KEY
from gr_fhadv.waveform.convert import Converter, check_bands_fit
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.receiver import LinkTally, Packet, Receiver


class _Receiving(StretchWorker):
    skipping_means = "were not searched for bursts"

    def __init__(self, plan: HopPlan, key: str, rate: float, origin: float, live: bool, bytes_out: bool) -> None:
        StretchWorker.__init__(self, "fh_receiver", rate, origin, live, np.uint8 if bytes_out else None)
        self._plan, self._key, self._bytes_out = plan, key, bytes_out
        self.tally = LinkTally()
        self._publish = self.offer("packets")

    def begin(self) -> None:
        check_bands_fit(self._plan, self.rate, self.origin, "the stream")
        self._converter = Converter(self.rate, self._plan.sample_rate, -self.origin)
        self._receiver = Receiver(self._plan, self._key)

    def feed(self, samples: Samples, tags: list[Tag]) -> None:
        self._announce(self._receiver.process(self._converter.process(samples)))

    def end(self) -> None:
        self._announce(self._receiver.process(self._converter.flush()) + self._receiver.flush())

    def _announce(self, packets: list[Packet]) -> None:
        self.tally.add(packets)
        for packet in packets:
            start, count = self._converter.before(packet.sample_start, packet.sample_count)
            fields = asdict(packet) | {"sample_start": (self.stretch_start or 0) + start, "sample_count": count}
            payload = to_pmt(fields.pop("payload"))
            self._publish(pmt.cons(to_pmt(fields), payload))
            if self._bytes_out and packet.crc_ok:
                self.emit(np.frombuffer(packet.payload, np.uint8))


class fh_receiver(Block):
    """Needs no tags. "packets" gives a PDU for each burst, with the fields of `fhadv receive --json`.

    bytes_out: also give a stream of the payloads whose CRC holds. `tally` has the totals and the BER.
    """

    def __init__(
        self,
        key: str = DEFAULT_KEY,
        sample_rate: float | None = None,
        origin: float = 0.0,
        bytes_out: bool = False,
        live: bool = False,
        plan: HopPlan | str | None = None,
    ) -> None:
        hop_plan = HopPlan.load(plan)
        self._receiving = _Receiving(hop_plan, key, sample_rate or hop_plan.sample_rate, origin, live, bytes_out)
        self.tally = self._receiving.tally
        Block.__init__(self, "fh_receiver", np.complex64, np.uint8 if bytes_out else None)
        self.install(self._receiving, outputs=("packets",))

    @property
    def skipped(self) -> int:
        return self._receiving.skipped
