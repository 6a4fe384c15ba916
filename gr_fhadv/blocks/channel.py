"""The simulated channel: a cable with the impairments that you set, or a room."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gr_fhadv.blocks.support.base import Block, Worker
from gr_fhadv.blocks.support.tags import BURST, Tag, bursts_in, tag
from gr_fhadv.compute import keep_freed_memory, use_threads
from gr_fhadv.errors import require
from gr_fhadv.files import Claim
from gr_fhadv.waveform.channel import Channel
from gr_fhadv.waveform.channel_stream import BLOCK, ChannelStream
from gr_fhadv.waveform.choice import choose_plan
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.power import POWER_SPAN, checked_power
from gr_fhadv.waveform.room import draw_room
from gr_fhadv.waveform.stream import Burst, SampleBuffer

_SAME_POWER = 0.12  # 0.5 dB: bursts whose samples differ less in power have passed through the same gain


class _Impairing(Worker):
    """`draw` gives the channel for each burst in turn, from the user's `settings`; it renews only if `fading`."""

    def __init__(self, draw: Callable[[int], Channel], fading: bool, follow_tags: bool, seed: int) -> None:
        Worker.__init__(self, "channel", np.complex64, np.complex64)
        self._draw, self._fading, self._follow_tags = draw, fading, follow_tags
        self._seed = seed
        self.reset()

    def reset(self) -> None:
        self._stream, self._input = ChannelStream(self._draw(0), self._seed), SampleBuffer()
        self._tags: deque[Tag] = deque()
        self._passed = self._bursts = 0
        self._last_check = (0.0, 0.0, 0.0)  # the tag's power, the samples' power, and the outcome
        self.changed = False

    def starting(self) -> None:
        use_threads(1)
        keep_freed_memory()

    def take(self, items: NDArray[Any], start: int, tags: list[Tag]) -> None:
        if self.changed:
            self.changed, wanted = False, self._draw(max(self._bursts - 1, 0))
            self._stream.channel = replace(self._stream.channel, snr_db=wanted.snr_db, offset_hz=wanted.offset_hz)
        self._input.append(items.copy())
        self._tags.extend(sorted(tags, key=lambda each: (each.offset, each.key != BURST)))
        self._advance(ended=False)

    def finish(self) -> None:
        self._advance(ended=True)
        self.emit(self._stream.flush())

    def release(self) -> None:
        self.finish()

    def idle(self) -> None:
        """A stream's end does not cross stock ZMQ blocks, so a pause brings out what is held."""
        self._advance(ended=True)
        self.emit(self._stream.catch_up())

    def _advance(self, ended: bool) -> None:
        """Pass on all samples before the first burst of which too few have come to check its power."""
        ready = self._input.stop
        while self._tags:
            each = self._tags[0]
            for burst in bursts_in([each]):
                if self._follow_tags and burst.start + min(burst.count, POWER_SPAN) > ready and not ended:
                    self._pass_up_to(burst.start)
                    return
                if power := self._begin(burst):
                    each = tag(each.offset, BURST, each.python | {"signal_power": power})
            self.emit_tags([each._replace(offset=round(self._stream.arrival(each.offset)))])
            self._tags.popleft()
        self._pass_up_to(ready)

    def _pass_up_to(self, stop: int) -> None:
        self.emit(self._stream.process(self._input.read(self._passed, stop)))
        self._passed = stop
        self._input.drop_before(stop)

    def _begin(self, burst: Burst) -> float | None:
        """Set the channel up for a burst, and return the burst's signal power behind it."""
        settings, power = {}, burst.power
        if self._fading:
            room = self._draw(self._bursts)
            settings = {field.name: getattr(room, field.name) for field in fields(room) if field.name != "signal_power"}
        if power and self._follow_tags:
            power = settings["signal_power"] = self._checked(power, burst)
        if settings:
            self._stream.change(burst.start, **settings)
        self._bursts += 1
        return power and power * 10 ** (self._stream.channel.gain_db / 10)

    def _checked(self, stated: float, burst: Burst) -> float:
        """A gain upstream changes the samples but not the tag. Measuring is slow, so an outcome is reused."""
        samples = self._input.read(burst.start, min(burst.stop, burst.start + POWER_SPAN, self._input.stop))
        total = float(np.vdot(samples, samples).real) / max(len(samples), 1)
        if stated != self._last_check[0] or not math.isclose(total, self._last_check[1], rel_tol=_SAME_POWER):
            self._last_check = stated, total, checked_power(stated, samples)
        return self._last_check[2]


class channel(Block):
    """Complex samples in and out. The settings are those of `gr_fhadv.waveform.Channel`.

    snr_db: over the whole sample rate. None adds no noise on a cable, and gives a room its own 10 dB.
    signal_power: what levels refer to. None takes it from burst tags, checked against the samples, or else is 1.
    room: add the room of `draw_room`, drawn afresh at each tagged burst; a stream without tags stays in one room.
        `offset_hz` and `clock_ppm` add to the room's, and any other setting replaces the room's.
    origin, plan: for the room, Hz from the stream's centre to the plan's 0 Hz, and the hop plan.
    """

    def __init__(
        self,
        snr_db: float | None = None,
        signal_power: float | None = None,
        seed: int = 0,
        room: bool = False,
        origin: float = 0.0,
        plan: HopPlan | str | None = None,
        **settings: Any,
    ) -> None:
        known = {field.name: field.default for field in fields(Channel)}
        for name in settings:
            require(name in known, f"the channel has no setting '{name}'; it has {', '.join(known)}")
        require(room or not (origin or plan), "origin and plan place the room; without room=True leave them out")
        self._plan, self._origin, self._room, self._seed = choose_plan(plan), origin, room, seed
        self._rate = settings.pop("sample_rate", self._plan.sample_rate)
        self._settings = {name: value for name, value in settings.items() if value != known[name]}
        self._settings |= {} if snr_db is None else {"snr_db": snr_db}
        self._settings |= {} if signal_power is None else {"signal_power": signal_power}
        self._impairing = _Impairing(self._draw, room, signal_power is None, seed)
        self._impairing.claim = Claim(reads=[plan])
        self.latency = (BLOCK + POWER_SPAN) / self._rate
        Block.__init__(self, "channel", np.complex64, np.complex64)
        self.install(self._impairing)

    def _draw(self, number: int) -> Channel:
        base = Channel(sample_rate=self._rate, seed=self._seed)
        if self._room:
            base = draw_room((self._seed, number), self._plan, sample_rate=self._rate, origin=self._origin)
        added = {name: getattr(base, name) + self._settings.get(name, 0) for name in ("offset_hz", "clock_ppm")}
        return replace(base, **self._settings | added)

    def _set(self, **setting: float) -> None:
        Channel(**setting)  # type: ignore[arg-type]  # refuses a bad value here, in the caller's thread
        self._settings = self._settings | setting
        self._impairing.changed = True

    def set_snr_db(self, snr_db: float) -> None:
        self._set(snr_db=snr_db)

    def set_offset_hz(self, offset_hz: float) -> None:
        self._set(offset_hz=offset_hz)
