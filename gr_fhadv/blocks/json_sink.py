"""Messages as JSON, one object each: over ZMQ, into a file, or on standard output."""

import json
import sys
from pathlib import Path
from typing import Any

import zmq

from gr_fhadv.blocks.support.addresses import opening, tcp_address
from gr_fhadv.blocks.support.base import Worker
from gr_fhadv.blocks.support.tags import from_pmt
from gr_fhadv.files import check_writable

_QUEUED = 10_000  # messages for a slow subscriber, beyond which it misses some
_LINGER_MS = 1000


class json_sink(Worker):
    """Takes verdicts or packets on "in"; bytes become hexadecimal.

    address: where a PUB socket binds (a bare port means loopback). path: a file of lines, or "-".
    """

    def __init__(self, address: str | int | None = None, path: str | Path | None = None, force: bool = False) -> None:
        self._endpoint = tcp_address(address)[0] if address else None
        self._socket: zmq.Socket[bytes] | None = None
        self._path, self._file = path, sys.stdout if path == "-" else None
        if path and path != "-":
            check_writable([Path(path)], force)
        self._bind()
        Worker.__init__(self, "json_sink")
        self.accept("in", self._send)

    def _bind(self) -> None:
        if self._endpoint and self._socket is None:
            self._socket = zmq.Context().socket(zmq.PUB)
            self._socket.sndhwm, self._socket.maxmsgsize = _QUEUED, 1 << 16
            with opening(self._endpoint):
                self._socket.bind(self._endpoint)

    def starting(self) -> None:
        self._bind()
        if self._path and self._file is None:
            self._file = Path(self._path).open("w")  # noqa: SIM115

    def _send(self, message: Any) -> None:
        text = json.dumps(from_pmt(message), default=bytes.hex)
        if self._socket:
            self._socket.send_string(text)
        if self._file:
            print(text, file=self._file, flush=True)

    def stopping(self) -> None:
        if self._socket:
            self._socket.context.destroy(_LINGER_MS)  # waits for subscribers to get the last messages
        self._socket = None
