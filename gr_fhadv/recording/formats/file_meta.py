"""What GNU Radio's File Meta Sink writes: a header before each segment of samples, or all headers in NAME.hdr.

A header is a serialised PMT dictionary. Its few numbers are picked out here, so that no GNU Radio is needed.
"""

import math
import struct
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from gr_fhadv.errors import FhadvError, require
from gr_fhadv.recording.containers import MAX_METADATA_BYTES, Stored
from gr_fhadv.recording.formats import names
from gr_fhadv.recording.formats.raw import as_dataset
from gr_fhadv.recording.formats.signatures import FILE_META, recognise
from gr_fhadv.recording.metadata import BREAK, START, Fields

_FIXED_BYTES = 149  # METADATA_HEADER_SIZE; a dictionary of other tags follows
_NUMBERS = {0x03: ">i", 0x04: ">d", 0x0B: ">Q", 0x0D: ">q"}  # by PMT's type byte
_PARTS = {0: ("i8", 1), 1: ("i16_le", 2), 2: ("i32_le", 4), 3: ("i32_le", 4), 5: ("f32_le", 4), 6: ("f64_le", 8)}
_DATES = (1e9, 1e10)  # rx_time in this range is a date; below it, a radio's own counter


class _Segment(NamedTuple):
    header_bytes: int
    data_bytes: int
    datatype: str
    sample_bytes: int
    rate: float
    seconds: int
    fraction: float
    frequency: float | None


def is_header(head: bytes) -> bool:
    return recognise(head) == FILE_META


def has_detached_header(path: Path) -> bool:
    if not (headers := Path(f"{path}.hdr")).is_file():
        return False
    with headers.open("rb") as file:
        return is_header(file.read(_FIXED_BYTES))


def _value(header: bytes, key: bytes) -> bytes:
    """The bytes from the type byte of `key`'s value on."""
    return header.partition(b"\x07\x02" + len(key).to_bytes(2) + key)[2]


def _number(header: bytes, key: bytes) -> float:
    value = _value(header, key)
    number: float = struct.unpack_from(_NUMBERS[value[0]], value, 1)[0]
    return number


def _parse(fixed: bytes, tags: bytes) -> _Segment:
    part, part_bytes = _PARTS[int(_number(fixed, b"type"))]
    is_complex = _value(fixed, b"cplx")[0] == 0  # PMT's true
    seconds, fraction = struct.unpack_from(">6xQxd", _value(fixed, b"rx_time"))
    tuned = _value(tags, b"rx_freq")
    frequency = float(_number(tags, b"rx_freq")) if tuned and tuned[0] in _NUMBERS else None
    sizes = len(fixed) + len(tags), max(int(_number(fixed, b"bytes")), 0)
    datatype = "cr"[not is_complex] + part
    return _Segment(*sizes, datatype, 2 * part_bytes, _number(fixed, b"rx_rate"), seconds, fraction, frequency)


def _segments(path: Path, attached: bool) -> Iterator[_Segment]:
    position, read, end = 0, 0, path.stat().st_size
    with path.open("rb") as file:
        while position == 0 or position + _FIXED_BYTES <= end:
            file.seek(position)
            fixed = file.read(_FIXED_BYTES)
            try:
                read += (length := max(int(_number(fixed, b"strt")), _FIXED_BYTES))
                require(read <= MAX_METADATA_BYTES, f"its headers pass the {MAX_METADATA_BYTES >> 20} MB limit")
                segment = _parse(fixed, file.read(length - _FIXED_BYTES))
            except (LookupError, struct.error, OverflowError) as error:
                raise FhadvError(f"the file-meta header at byte {position} of {path.name} is damaged") from error
            yield segment
            position += length + attached * segment.data_bytes
            file.seek(min(position, end))
            if not segment.data_bytes and not is_header(file.read(_FIXED_BYTES)):
                return  # the sink was killed before it filled in the size, so the rest of the file is this segment


def _elapsed(before: _Segment, after: _Segment) -> float:
    return after.seconds - before.seconds + after.fraction - before.fraction


def _has_gap(before: _Segment, after: _Segment) -> bool:
    # At a tag other than rx_time, the sink repeats the time of the header before.
    elapsed, count = _elapsed(before, after), before.data_bytes // before.sample_bytes
    return elapsed != 0 and abs(elapsed * before.rate - count) > 1


def _rate(segments: list[_Segment]) -> float:
    """The sink leaves its Relative Rate out of rx_rate unless a tag brings one, but counts its own time with it."""
    first = segments[0]
    steps = [(a.data_bytes // a.sample_bytes, _elapsed(a, b)) for a, b in pairwise(segments) if _elapsed(a, b) > 0]
    rates = {float(f"{count / elapsed:.9g}") for count, elapsed in steps}
    counted_by_sink = first.seconds == first.fraction == 0 and len(steps) > 1 and len(rates) == 1
    return rates.pop() if counted_by_sink and not math.isclose(min(rates), first.rate, rel_tol=1e-6) else first.rate


def describe(path: Path) -> Stored:
    data = path.with_suffix("") if path.suffix == ".hdr" else path
    require(data.is_file(), f"it holds file-meta headers only; put {data.name} beside it")
    attached = not has_detached_header(data)
    headers = data if attached else Path(f"{data}.hdr")
    segments = list(_segments(headers, attached))
    kinds = {(each.datatype, each.rate) for each in segments if each.data_bytes}
    require(len(kinds) <= 1, "its sample rate changes part-way; record each rate to a file of its own")
    rate = _rate(segments)
    captures: list[Fields] = []
    start = 0
    for before, segment in zip([None, *segments], segments, strict=False):
        capture = names.capture_in(data.name) | {START: start}
        capture.pop("core:datetime", None)
        capture |= {"core:header_bytes": segment.header_bytes} if attached else {}
        capture |= {} if segment.frequency is None else {"core:frequency": segment.frequency}
        capture |= {BREAK: True} if before and _has_gap(before._replace(rate=rate), segment) else {}
        if (before is None or BREAK in capture) and _DATES[0] < segment.seconds + segment.fraction < _DATES[1]:
            moment = datetime.fromtimestamp(segment.seconds + segment.fraction, UTC)
            capture["core:datetime"] = moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        captures.append(capture)
        start += segment.data_bytes // segment.sample_bytes
    stored = as_dataset(data, FILE_META, {"core:datatype": segments[0].datatype, "core:sample_rate": rate}, captures)
    return replace(stored, files=(data, headers))
