"""SigMF's complex sample formats. Integers are scaled so that full scale is 1."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gr_fhadv.errors import FhadvError, require
from gr_fhadv.waveform.modulation import Samples

_NAME = re.compile(r"([cr])(f32|f64|[iu](?:8|16|32))(?:_([lb])e)?")


@dataclass(frozen=True)
class Datatype:
    name: str
    part: np.dtype[Any]  # of I or Q

    @classmethod
    def parse(cls, text: object) -> "Datatype":
        match = _NAME.fullmatch(str(text).strip().lower())
        if match is None:
            raise FhadvError(f"'{text}' is not a SigMF datatype; give one such as cf32_le with --datatype")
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
