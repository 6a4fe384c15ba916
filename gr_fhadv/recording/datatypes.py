"""SigMF's complex sample formats. Integers are scaled so that full scale is 1."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gr_fhadv.errors import FhadvError, require
from gr_fhadv.waveform.modulation import Samples

_NAME = re.compile(r"([cr])(f32|f64|[iu](?:8|16|32))(?:_([lb])e)?")

# What UHD, SoapySDR, GNU Radio, rtl_433, URH, PortaPack and NumPy call them, in options and as file suffixes.
_OTHER_NAMES = {
    "cf32_le": "cf32 fc32 cfile complex complex64",
    "cf64_le": "cf64 fc64 complex128",
    "ci32_le": "ci32 cs32 sc32",
    "ci16_le": "ci16 cs16 sc16 c16 sc16q11 complex32s",
    "cu16_le": "cu16 complex32u",
    "ci8": "ci8 cs8 sc8 c8 complex16s",
    "cu8": "cu8 uc8 complex16u",
}
ALIASES = {alias: name for name, aliases in _OTHER_NAMES.items() for alias in aliases.split()}


@dataclass(frozen=True)
class Datatype:
    """How one complex sample is stored. `name` is SigMF's."""

    name: str
    part: np.dtype[Any]  # the type of each of I and Q

    @classmethod
    def parse(cls, text: object, strict: bool = False) -> "Datatype":
        """A SigMF name or an alias. `strict`, for metadata, does not take a missing byte order as little-endian."""
        lower = str(text).strip().lower()
        match = _NAME.fullmatch(lower if strict and _NAME.fullmatch(lower) else ALIASES.get(lower, lower))
        if match is None:
            raise FhadvError(f"'{str(text)[:40]}' is not a SigMF datatype; give one such as cf32_le with --datatype")
        name, domain, number, order = match.group(0, 1, 2, 3)
        require(
            domain == "c",
            f"the samples are real-valued ({name}), not IQ; if they are interleaved I and Q after all, "
            f"give --datatype c{name[1:]}",
        )
        size = int(number[1:]) // 8
        require(order or size == 1, f"datatype {name} has no byte order; give --datatype {name}_le or {name}_be")
        return cls(name if size > 1 else "c" + number, np.dtype(f"{'>' if order == 'b' else '<'}{number[0]}{size}"))

    @property
    def sample_bytes(self) -> int:
        return 2 * self.part.itemsize

    @property
    def is_integer(self) -> bool:
        return self.part.kind != "f"

    @property
    def _full_scale(self) -> float:
        return float(2 ** (8 * self.part.itemsize - 1))

    @property
    def largest(self) -> float:
        """The value at which I or Q clips; floats are taken to clip at 1, as a radio's do."""
        return 1 - 1 / self._full_scale if self.is_integer else 1.0

    def decode(self, parts: NDArray[Any]) -> Samples:
        """[n, 2] stored values to [n] samples."""
        if self.part.kind == "V":  # three bytes become the upper ones of an int32
            padded = np.zeros((parts.size, 4), np.uint8)
            padded[:, 1:] = np.ascontiguousarray(parts).view(np.uint8).reshape(-1, 3)
            return Datatype.parse("ci32_le").decode(padded.view("<i4").reshape(-1, 2))
        if self.part.kind == "u":
            parts = parts - self._full_scale
        with np.errstate(over="ignore"):
            floats = np.ascontiguousarray(parts, np.float32)
        if self.is_integer:
            floats *= np.float32(1 / self._full_scale)
        return floats.view(np.complex64).ravel()

    def encode(self, samples: Samples) -> tuple[NDArray[Any], int]:
        """The values to store, and how many of them had to be clipped."""
        parts = np.ascontiguousarray(samples, np.complex64).view(np.float32)
        if not self.is_integer:
            return parts.astype(self.part, copy=False), 0
        full = self._full_scale
        levels = np.rint(parts * full if self.part.itemsize < 4 else parts.astype(np.float64) * full)
        clipped = 0
        if len(levels) and not -full <= levels.min() <= levels.max() < full:
            clipped = int(np.count_nonzero(~((levels >= -full) & (levels < full))))
            levels = np.nan_to_num(levels).clip(-full, full - 1)
        return (levels + full if self.part.kind == "u" else levels).astype(self.part), clipped


PCM_24 = Datatype("ci24_le", np.dtype("V3"))  # only read, from WAV files; SigMF has no such type
