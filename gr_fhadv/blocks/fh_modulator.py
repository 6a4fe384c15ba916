"""The user's own bytes or packets as frequency-hopping bursts."""

from typing import Any

import numpy as np
import pmt
from numpy.typing import NDArray

from gr_fhadv.blocks.support.base import BUFFER, Block, Worker
from gr_fhadv.blocks.support.failure import tell_loss
from gr_fhadv.blocks.support.sending import PACKET_LENGTH, send_some
from gr_fhadv.blocks.support.tags import Tag
from gr_fhadv.errors import require
from gr_fhadv.files import Claim
from gr_fhadv.waveform.burst import DEFAULT_KEY, MAX_PAYLOAD
from gr_fhadv.waveform.choice import choose_plan
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.transmitter import Transmitter


class _FromBytes(Worker):
    def __init__(self, transmitter: Transmitter, payload_bytes: int, length_tag: str) -> None:
        Worker.__init__(self, "fh_modulator", np.uint8, np.complex64)
        self._transmitter, self._length_tag = transmitter, length_tag
        self._payload_bytes = self.most_input = payload_bytes  # a byte becomes 10,000 samples, so take few at once
        self.reset()

    def reset(self) -> None:
        self._transmitter.rewind()
        self._waiting = bytearray()
        self._due = 0  # bytes of the present packet that are still to come

    def take(self, items: NDArray[Any], start: int, tags: list[Tag]) -> None:
        lengths = {each.offset: each.python for each in tags if each.key == self._length_tag}
        for offset, byte in enumerate(items.tobytes(), start):
            if offset in lengths:
                self._begin_packet(offset, lengths[offset])
            self._waiting.append(byte)
            if self._due:
                self._due -= 1
                if not self._due or len(self._waiting) == MAX_PAYLOAD:
                    self._send(packet=True)
            elif len(self._waiting) == self._payload_bytes:
                self._send(packet=False)

    def _begin_packet(self, offset: int, length: Any) -> None:
        subject = f"the {self._length_tag} tag on byte {offset}"
        require(type(length) is int and length > 0, f"{subject} must be a whole number above 0, not {length!r:.40}")
        require(not self._due, f"{subject} comes {self._due} bytes before the end of the packet before it")
        self.idle()
        self._due = length

    def idle(self) -> None:
        """Bytes outside packets do not wait for ever to fill a burst."""
        if self._waiting and not self._due:
            self._send(packet=True)

    def release(self) -> None:
        self.idle()

    def finish(self) -> None:
        if self._due:
            tell_loss(self.title, f"the stream ended {self._due} bytes before the end of its last packet")
        if self._waiting:
            self._send(packet=bool(self._due))

    def _send(self, packet: bool) -> None:
        if packet:
            self._transmitter.send_packet(bytes(self._waiting), more=bool(self._due))
        else:
            self._transmitter.send(bytes(self._waiting))
        self._waiting.clear()
        while not self._transmitter.idle:
            send_some(self, self._transmitter, BUFFER)


class _FromPdus(Worker):
    def __init__(self, transmitter: Transmitter) -> None:
        Worker.__init__(self, "fh_modulator", gives=np.complex64)
        self._transmitter = transmitter
        self.accept("pdus", self._queue)
        self.reset()

    def reset(self) -> None:
        self._transmitter.rewind()
        self._senders_done = False

    def _queue(self, pdu: Any) -> None:
        require(pmt.is_pair(pdu) and pmt.is_u8vector(pmt.cdr(pdu)), "a message on 'pdus' must be a PDU of bytes")
        self._transmitter.send_packet(bytes(pmt.u8vector_elements(pmt.cdr(pdu))))

    def make(self, room: int) -> bool:
        return not self._senders_done if self._transmitter.idle else send_some(self, self._transmitter, room)

    def finish(self) -> None:
        self._senders_done = True


class fh_modulator(Block):
    """Bytes or packets in, samples at the plan's rate out. The other parameters are those of `fh_source`.

    A packet leaves at once, with a tx_eob tag on its last sample, and `fh_receiver` gives it back with its length.
    Bytes outside packets go in bursts of `payload_bytes`; a rest follows when the input pauses or ends.

    pdus: take packets on the message input "pdus", instead of a byte stream.
    length_tag: in a byte stream, the tag that begins a packet and gives its length.
    """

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
        pdus: bool = False,
        length_tag: str = PACKET_LENGTH,
    ) -> None:
        unused = pdus and (payload_bytes != 32 or length_tag != PACKET_LENGTH)
        require(not unused, "PDUs keep their own lengths; leave out payload_bytes and length_tag")
        self._transmitter = Transmitter(
            signal_class,
            plan=choose_plan(plan),
            key=key,
            seed=seed,
            payload_bytes=payload_bytes,
            gap=gap,
            amplitude=amplitude,
            patterns=patterns,
        )
        Block.__init__(self, "fh_modulator", None if pdus else np.uint8, np.complex64)
        self.install(_FromPdus(self._transmitter) if pdus else _FromBytes(self._transmitter, payload_bytes, length_tag))
        self.worker.claim = Claim(reads=[plan])
        if pdus:
            self.listen("pdus", self.worker)

    def set_signal_class(self, signal_class: int) -> None:
        self._transmitter.set_class(signal_class)
