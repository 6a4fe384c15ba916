"""A radio behind gr-soapy. Many drivers only log what they cannot do, so every setting is read back."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from gr_fhadv.blocks.support.failure import tell
from gr_fhadv.blocks.support.radio.drivers import DRIVERS
from gr_fhadv.blocks.support.radio.tuning import FLAT_SHARE, RadioTuning, holds
from gr_fhadv.errors import FhadvError, plain, require

RATE_TOLERANCE = 1e-5  # well inside the clock error that the friendly receiver tracks
_USUAL_RATE = 4e6  # holds the paper's plan, and suits USB 2
_HACKRF_RATE = 8e6  # its converter and its filters are not made for less
_SLOW_RATE = 2.4e6  # the most at which an RTL-SDR drops no samples
_FREQUENCY_TOLERANCE = 1e3  # Hz; synthesisers' steps are finer
_GAIN_TOLERANCE = 1.5  # dB; drivers round to whole dB
_LOCK_SECONDS = 2  # for an oscillator to lock to a reference


def _least_offered(ranges: Sequence[Any], wanted: float) -> float:
    """The least value in gr-soapy's `ranges` that is `wanted` or more; failing that, the greatest."""
    enough = [max(each.minimum(), wanted) for each in ranges if each.maximum() >= wanted]
    return float(min(enough, default=max((each.maximum() for each in ranges), default=wanted)))


def _require_offered(ranges: Sequence[Any], value: float, name: str, unit: str, scale: float = 1e6) -> None:
    edges = sorted((each.minimum() / scale, each.maximum() / scale) for each in ranges)
    offered = [f"{low:g}" if low == high else f"{low:g} to {high:g}" for low, high in edges]
    listed = ", ".join(offered if len(offered) <= 20 else ["...", *offered[-20:]])
    require(
        any(low <= value / scale <= high for low, high in edges),
        f"it has no {name} of {value / scale:.10g} {unit}; it offers {listed or 'no choice'}",
    )


def _require_done(name: str, asked: Any, actual: Any, tolerance: float | None = None) -> None:
    done = asked == actual if tolerance is None else abs(asked - actual) <= tolerance
    shown = "" if tolerance is None else ".10g"
    require(done, f"it was asked for {name} {asked:{shown}}, but reports {actual:{shown}}")


def _lime_antenna(antennas: list[str], centre: float) -> str:
    """A LimeSDR's ports are each matched to one range, and it starts on the low one. "" for any other radio."""
    high, low = ("LNAH", "LNAL") if "LNAH" in antennas else ("BAND2", "BAND1")
    if high not in antennas:
        return ""
    if "Auto" in antennas:  # a Mini has one socket, and a switch behind it
        return "Auto"
    return high if centre >= (1.5e9 if high == "LNAH" else 2e9) else low if low in antennas else "LNAW"


class Radio:
    """One channel of a gr-soapy "source" or "sink", which is `block`. `facts` say how it is set."""

    def __init__(self, kind: str, device: str, channel: int) -> None:
        from gnuradio import soapy

        require(isinstance(channel, int) and 0 <= channel < 64, "a radio's channel is a whole number from 0")
        self.device = device if "=" in device else f"driver={device.strip()}"
        self.name, self.channel = f"the radio '{plain(self.device)}'", channel
        self.facts: dict[str, Any] = {"device": self.device, "channel": channel}
        try:
            # gr-soapy can only open channels from 0 up.
            self.block = getattr(soapy, kind)(self.device, "fc32", channel + 1, "", "", [""], [""])
        except Exception as error:
            raise FhadvError(f"cannot open {self.name}: {self._explained(str(error), kind)}") from error
        self.block.set_log_level("error")  # it would repeat a dead radio's warning without pause

    def _explained(self, error: str, kind: str) -> str:
        if channels := re.search(r"Only +(\d+) channels", error):
            return f"it has {channels[1]} channel(s) that can {'receive' if kind == 'source' else 'transmit'}"
        advice = [f"; its driver: {driver.source}" for name, driver in DRIVERS.items() if f"={name}" in self.device]
        return f"{error} (`fhadv doctor` lists radios{''.join(advice)})"

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except (RuntimeError, ValueError) as error:
            raise FhadvError(f"{self.name}: {error}") from error

    def choose_rate(self, given: float | None, span: tuple[float, float]) -> float:
        """`given`, or else the lowest rate that suits this radio and holds `span`, in Hz, if any does."""
        with self._asking():
            offered = self.block.get_sample_rate_range(self.channel)
            # gr-soapy does not say which driver it found, and the device string need not name one.
            is_hackrf = "hackrf" in self.device or (
                "AMP" in self.block.list_gains(0) and self.block.list_antennas(0) == ["TX/RX"]
            )
            if given:
                _require_offered(offered, given, "sample rate", "MS/s")
                if is_hackrf and given < _HACKRF_RATE:
                    tell(f"a HackRF aliases its neighbours below {_HACKRF_RATE / 1e6:g} MS/s")
                return given
        usual = _HACKRF_RATE if is_hackrf else _USUAL_RATE
        rate = _least_offered(offered, max(usual, (span[1] - span[0]) / FLAT_SHARE))
        too_slow = rate < _USUAL_RATE and (holds(_SLOW_RATE, span) or not holds(rate, span))
        return _least_offered(offered, _SLOW_RATE) if too_slow else rate

    def set_up(
        self,
        tuning: RadioTuning,
        frequency: float,
        gain: float | None,
        bandwidth: float | None,
        antenna: str,
        clock_source: str,
        agc: bool = False,
    ) -> None:
        """The parameters are those of `sdr_source`. Afterwards `centre` is the frequency that the radio reports."""
        require(not agc or gain is None, "give a gain or agc, not both")
        with self._asking():
            self._set_clock(clock_source)
            # Unused channels below ours share its oscillator, and stay at their lowest gain.
            for channel in range(self.channel + 1):
                self._tune(channel, tuning.rate, frequency - tuning.origin)
            self._set_filter(bandwidth, tuning)
            self._set_antenna(antenna)
            # If this failed only once the flowgraph starts, GNU Radio would hang without the cause.
            self.block.start()
            self.block.stop()
            self._packet_size = self.block.max_noutput_items()
            self.note_stream_closed()
            if agc:
                require(self.block.has_gain_mode(self.channel), "it has no AGC")
                self._set_agc(self.channel, True)
        self.facts |= {"frequency_hz": float(frequency), "agc": bool(agc)}
        if not agc:
            self.set_gain(gain)
        settings = [f"{self.centre / 1e6:.7g} MHz", f"{tuning.rate / 1e6:g} MS/s"]
        settings += [f"filter {self.facts['bandwidth_hz'] / 1e6:g} MHz"] if "bandwidth_hz" in self.facts else []
        settings += ["AGC" if agc else f"gain {self.facts['gain_db']:g} dB"]
        settings += [f"antenna {self.facts['antenna']}"] if self.facts["antenna"] else []
        tell(f"{self.name}: {', '.join(settings)}")

    @property
    def stream_is_open(self) -> bool:
        """gr-soapy limits its block to the driver's packet size as soon as the driver has opened a stream."""
        return bool(self.block.max_noutput_items() == self._packet_size)

    def note_stream_closed(self) -> None:
        self.block.set_max_noutput_items(self._packet_size + 1)

    def set_gain(self, gain: float | None) -> None:
        """In dB; None is the lowest."""
        with self._asking():
            require(not self.facts["agc"], "its gain cannot be set while its AGC is on")
            offered = self.block.get_gain_range(self.channel)
            gain = offered.minimum() if gain is None else gain
            _require_offered([offered], gain, "gain", "dB", 1)
            self.block.set_gain(self.channel, gain)
            self.facts["gain_db"] = self.block.get_gain(self.channel)
            _require_done("a gain in dB of", gain, self.facts["gain_db"], _GAIN_TOLERANCE)

    def _set_clock(self, source: str) -> None:
        if source:
            offered = self.block.list_clock_sources()
            require(
                source in offered, f"it has no clock source '{source}'; it offers {', '.join(offered) or 'no choice'}"
            )
            self.block.set_clock_source(source)
            _require_done("clock source", source, self.block.get_clock_source())
            deadline = time.monotonic() + _LOCK_SECONDS
            senses_lock = source != "internal" and "ref_locked" in self.block.list_sensors()
            while senses_lock and not self.block.read_sensor("ref_locked"):
                require(time.monotonic() < deadline, f"it does not lock to its {source} clock; check the reference")
                time.sleep(0.1)
        if actual := self.block.get_clock_source():
            self.facts["clock_source"] = actual

    def _set_agc(self, channel: int, on: bool) -> None:
        self.block.set_gain_mode(channel, on)
        _require_done("AGC", on, self.block.get_gain_mode(channel))

    def _tune(self, channel: int, rate: float, centre: float) -> None:
        if self.block.has_gain_mode(channel):
            self._set_agc(channel, False)  # a bladeRF starts with it on, and then ignores gains
        self.block.set_gain(channel, self.block.get_gain_range(channel).minimum())
        self.block.set_sample_rate(channel, rate)
        _require_done("a sample rate of", rate, self.block.get_sample_rate(channel), RATE_TOLERANCE * rate)
        if offered := self.block.get_frequency_range(channel):
            _require_offered(offered, centre, "centre frequency", "MHz")
        self.block.set_frequency(channel, centre)
        self.centre: float = self.block.get_frequency(channel)
        _require_done("a centre frequency in Hz of", centre, self.centre, _FREQUENCY_TOLERANCE)

    def _set_filter(self, given: float | None, tuning: RadioTuning) -> None:
        offered = self.block.get_bandwidth_range(self.channel)
        if not offered and not given:
            return
        bandwidth = given or _least_offered(offered, tuning.width / FLAT_SHARE)
        _require_offered(offered, bandwidth, "bandwidth", "MHz")
        self.block.set_bandwidth(self.channel, bandwidth)
        actual = self.facts["bandwidth_hz"] = self.block.get_bandwidth(self.channel)
        if given:
            _require_done("a bandwidth in Hz of", given, actual, 0.02 * given)
        require(
            actual >= tuning.width,
            f"its filter of {actual / 1e6:g} MHz would cut the hop plan's bands, which need {tuning.width / 1e6:g} MHz",
        )

    def _set_antenna(self, given: str) -> None:
        offered = self.block.list_antennas(self.channel)
        if antenna := given or _lime_antenna(offered, self.centre):
            require(antenna in offered, f"it has no antenna '{antenna}'; it offers {', '.join(offered) or 'no choice'}")
            self.block.set_antenna(self.channel, antenna)
        self.facts["antenna"] = self.block.get_antenna(self.channel)
        if antenna not in ("", "Auto"):
            _require_done("antenna", antenna, self.facts["antenna"])
