"""Network addresses: a bare port means loopback, and a port in use is named."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from gr_fhadv.errors import FhadvError

HIGH_WATER_MARK = 4  # messages; the default lets a stalled link grow to most of a gigabyte
POLL_MS = 10


def tcp_address(text: str | int) -> tuple[str, int]:
    """ "5555", "host:5555" or "tcp://host:5555" as a ZMQ address, and its port."""
    match = re.fullmatch(r"(?:(?:tcp://)?([^\s/]+):)?(\d{1,5})", str(text).strip())
    if match is None or not 0 < int(match[2]) < 65536:
        raise FhadvError(f"'{text}' is not an address; give a port (on loopback) or tcp://HOST:PORT")
    host = "127.0.0.1" if match[1] in (None, "localhost") else match[1]
    return f"tcp://{host}:{match[2]}", int(match[2])


@contextmanager
def opening(address: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # GNU Radio's bindings and pyzmq each raise their own type
        raise FhadvError(f"cannot open {address}: {error}") from error
