"""Messages as JSON, one object each: over ZMQ, into a file, or on standard output."""

import json
from pathlib import Path
from typing import Any, BinaryIO

import zmq

from gr_fhadv.blocks.support.addresses import opening, tcp_address
from gr_fhadv.blocks.support.base import Worker
from gr_fhadv.blocks.support.tags import from_pmt
from gr_fhadv.files import Claim, create_like, is_stream, open_stream, real_path

_QUEUED = 10_000  # messages for a slow subscriber, beyond which it misses some
_LINGER_MS = 1000


class json_sink(Worker):
    """Takes verdicts or packets on "in", from any number of blocks; bytes become hexadecimal.

    address: where a PUB socket binds (a bare port means loopback). path: a file of lines, or "-" to print them.
    force: whether an existing file may be replaced.
    """

    def __init__(self, address: str | int | None = None, path: str | Path | None = None, force: bool = False) -> None:
        self._endpoint = tcp_address(address)[0] if address else None
        self._socket: zmq.Socket[bytes] | None = None
        self._prints, self._path = path == "-", Path(path) if path and path != "-" else None
        self._file: BinaryIO | None = None
        claim = Claim([self._path], force=force, streams=True)
        self._bind()
        Worker.__init__(self, "json_sink")
        self.claim = claim
        self.accept("in", self._send)

    def _bind(self) -> None:
        if self._endpoint and self._socket is None:
            self._socket = zmq.Context().socket(zmq.PUB)
            self._socket.sndhwm, self._socket.maxmsgsize = _QUEUED, 1 << 16
            with opening(self._endpoint):
                self._socket.bind(self._endpoint)

    def starting(self) -> None:
        self._bind()

    def _write(self, text: str) -> None:
        """The file is opened only now, so that a flowgraph that fails to start replaces nothing."""
        if self._path and self._file is None:
            self.claim.check()
            path = real_path(self._path)
            self._file = open_stream(path) if is_stream(path) else create_like(path, path)
        if self._file:
            self._file.write(text.encode())
            self._file.flush()

    def _send(self, message: Any) -> None:
        text = json.dumps(from_pmt(message), default=bytes.hex)
        if self._socket:
            self._socket.send_string(text)
        if self._prints:
            print(text, flush=True)
        self._write(f"{text}\n")

    def stopping(self) -> None:
        if self._socket:
            self._socket.context.destroy(_LINGER_MS)  # waits for subscribers to get the last messages
        self._socket = None
        if not self.flowgraph_failed:
            self._write("")
