"""The stream tags and messages that our blocks exchange."""

from collections.abc import Iterable
from dataclasses import asdict, fields
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import pmt

from gr_fhadv.errors import FhadvError
from gr_fhadv.waveform.stream import Burst

BURST, CLASS, HOP = "fhadv_burst", "fhadv_class", "fhadv_hop"
CONDITION, METHOD, SKIPPED = "fhadv_condition", "fhadv_method", "fhadv_skipped"
GAP, ORIGIN, ANNOTATION = "fhadv_gap", "fhadv_origin", "fhadv_annotation"
POSITION, END = "fhadv_position", "fhadv_end"
RATE, FREQUENCY, TIME = "rx_rate", "rx_freq", "rx_time"
RADIO, END_OF_BURST = "fhadv_radio", "tx_eob"
TUNING = {GAP, ORIGIN, RATE, FREQUENCY, TIME}  # each may show a break in the stream; `Tuning` decides
# An rx_time outside these years counts from when a device was switched on.
_FIRST_DATE, _LAST_DATE = datetime(1990, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)


class Tag(NamedTuple):
    """`value` and `source` are PMTs."""

    offset: int
    key: str
    value: Any
    source: Any = pmt.PMT_F

    @property
    def python(self) -> Any:
        return from_pmt(self.value)


def to_pmt(value: Any) -> Any:
    """Several times faster than pmt.to_pmt on the few types that we send."""
    if isinstance(value, dict):
        result = pmt.make_dict()
        for key, item in value.items():
            result = pmt.dict_add(result, pmt.intern(key), to_pmt(item))
        return result
    if type(value) is int:
        return pmt.from_long(value)
    if type(value) is float:
        return pmt.from_double(value)
    if isinstance(value, bytes):
        return pmt.init_u8vector(len(value), list(value))
    if isinstance(value, list) and all(type(item) is float for item in value):
        return pmt.init_f64vector(len(value), value)
    return pmt.to_pmt(value)


def from_pmt(value: Any) -> Any:
    """Plain Python values; bytes for a byte vector, and a PDU as its metadata plus "payload"."""
    if pmt.is_u8vector(value):
        return bytes(pmt.u8vector_elements(value))
    if pmt.is_pair(value) and pmt.is_u8vector(pmt.cdr(value)):
        return (from_pmt(pmt.car(value)) or {}) | {"payload": from_pmt(pmt.cdr(value))}
    plain = pmt.to_python(value)
    if isinstance(plain, dict):
        return {key: item.tolist() if hasattr(item, "tolist") else item for key, item in reversed(plain.items())}
    return plain


def tag(offset: int, key: str, value: Any) -> Tag:
    return Tag(offset, key, to_pmt(value))


def burst_tags(burst: Burst) -> list[Tag]:
    known = {name: value for name, value in asdict(burst).items() if value is not None and name != "start"}
    known = {"signal_power" if name == "power" else name: value for name, value in known.items()}
    return [tag(burst.start, BURST, known), tag(burst.start, CLASS, burst.label)]


def bursts_in(tags: Iterable[Tag], origin: int = 0) -> list[Burst]:
    """The bursts that these tags announce, counted from sample `origin`."""
    bursts = []
    for found in tags:
        if found.key == BURST:
            try:
                values = found.python | {"start": found.offset - origin}
                values["power"] = values.get("signal_power")
                bursts.append(Burst(**{f.name: values[f.name] for f in fields(Burst) if f.name in values}))
            except TypeError as error:
                raise FhadvError(f"a {BURST} tag must be a dictionary with count and label") from error
    return bursts


def time_tag(offset: int, moment: datetime) -> Tag:
    """UHD's form: whole seconds since 1970, and their fraction."""
    seconds = pmt.from_uint64(max(int(moment.replace(microsecond=0).timestamp()), 0))
    return Tag(offset, TIME, pmt.make_tuple(seconds, pmt.from_double(moment.microsecond / 1e6)))


def tagged_seconds(found: Tag) -> tuple[int, float]:
    """An rx_time tag's whole seconds and their fraction."""
    try:
        seconds, fraction = found.python
        return int(seconds), float(fraction)
    except (TypeError, ValueError) as error:
        raise FhadvError(f"an {TIME} tag must be a tuple of whole seconds and their fraction") from error


def tagged_date(found: Tag) -> str | None:
    """An rx_time tag as SigMF's core:datetime, or None if it is only a device's counter."""
    seconds, fraction = tagged_seconds(found)
    if not _FIRST_DATE.timestamp() <= seconds < _LAST_DATE.timestamp():
        return None
    moment = datetime.fromtimestamp(seconds, UTC) + timedelta(seconds=fraction)
    return moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
