"""Where each sample lies in a data file, among headers, other channels and trailing bytes."""

from bisect import bisect_right
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from gr_fhadv.errors import require
from gr_fhadv.recording.archives import unpacking
from gr_fhadv.recording.containers import Stored
from gr_fhadv.recording.datatypes import Datatype
from gr_fhadv.recording.metadata import START, Fields


class SampleFile:
    """`count` is the number of whole samples; a truncated file simply holds fewer. It is opened at the first read."""

    def __init__(
        self, stored: Stored, datatype: Datatype, channels: int, captures: list[Fields], trailing_bytes: int
    ) -> None:
        self._file: IO[bytes] | None = None
        self._stored, self._part, self._channels = stored, datatype.part, channels
        self.sample_bytes = datatype.sample_bytes * channels
        self._first_samples: list[int] = []  # of each capture
        self._first_bytes: list[int] = []
        headers = self.count = 0
        for capture in captures:
            headers += capture.get("core:header_bytes", 0)
            available = (stored.data_bytes - trailing_bytes - headers) // self.sample_bytes
            if available < capture[START]:
                self.count = min(self.count, capture[START])
                break
            self._first_samples.append(capture[START])
            self._first_bytes.append(headers + capture[START] * self.sample_bytes)
            self.count = available

    def values(self, start: int, count: int) -> NDArray[Any]:
        """[count or fewer, channels, 2] as they are stored."""
        stop = min(start + count, self.count)
        values = np.empty((max(stop - start, 0), self._channels, 2), self._part)
        position = start
        with unpacking(self._stored.name):
            while position < stop:
                capture = bisect_right(self._first_samples, position) - 1
                end = min([*self._first_samples[capture + 1 : capture + 2], stop])
                target = values[position - start : end - start].view(np.uint8).data.cast("B")
                assert self._stored.open_data
                self._file = self._file or self._stored.open_data()
                self._file.seek(
                    self._first_bytes[capture] + (position - self._first_samples[capture]) * self.sample_bytes
                )
                received = self._file.readinto(target)  # type: ignore[attr-defined]
                require(received == len(target), f"{self._stored.name} was cut short while being read")
                position = end
        return values

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    __del__ = close
