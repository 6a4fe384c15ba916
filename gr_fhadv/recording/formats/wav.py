"""IQ in WAV and RF64 files, with I on the left, as SDR++, SDR#, SDRuno, HDSDR and SDR Console save it."""

import re
import struct
from pathlib import Path
from typing import IO

from gr_fhadv.errors import FhadvError, require
from gr_fhadv.recording.containers import Stored
from gr_fhadv.recording.formats import names
from gr_fhadv.recording.formats.raw import as_dataset
from gr_fhadv.recording.formats.signatures import WAV

_DATATYPES = {
    "PCM_U8": "cu8",
    "PCM_16": "ci16_le",
    "PCM_24": "ci24_le",
    "PCM_32": "ci32_le",
    "FLOAT": "cf32_le",
    "DOUBLE": "cf64_le",
}
_WRAP = 1 << 32  # RIFF's sizes, and auxi's frequency, have 32 bits
_MOST_CHUNKS, _MOST_CHUNK_BYTES = 1000, 1 << 16


def _chunks_from(file: IO[bytes], position: int, end: int) -> tuple[dict[bytes, tuple[int, int]], int]:
    """Each chunk's start and size by its name, up to the samples or what is no chunk, and where that stopped."""
    chunks: dict[bytes, tuple[int, int]] = {}
    for _ in range(_MOST_CHUNKS):
        file.seek(min(position, end))
        name, size = struct.unpack("<4sI", file.read(8).ljust(8, b"\0"))
        if b"data" in chunks or not re.fullmatch(rb"\w[\w ]{3}", name):
            break
        chunks[name], position = (position + 8, size), position + 8 + size + size % 2
    return chunks, position


def _content(file: IO[bytes], chunk: tuple[int, int]) -> bytes:
    file.seek(chunk[0])
    return file.read(min(chunk[1], _MOST_CHUNK_BYTES))


def _layout(path: Path) -> tuple[int, int, bytes]:
    """The samples' first byte and their length, and the auxi chunk. libsndfile does not tell these."""
    end = path.stat().st_size
    with path.open("rb") as file:
        chunks = _chunks_from(file, 12, end)[0]
        require(b"data" in chunks, "this WAV file has no data chunk")
        start, size = chunks[b"data"]
        if b"ds64" in chunks:
            size = int.from_bytes(_content(file, chunks[b"ds64"])[8:16], "little")
        size += max(end - start - size, 0) // _WRAP * _WRAP  # some recorders let the size overflow
        after, reached = _chunks_from(file, start + size + size % 2, end)
        # A recorder that was killed leaves a size of 0, or an old one: then samples follow where chunks should.
        if reached not in (end, end + 1):
            size, after = end - start, {}
        auxi = (after | chunks).get(b"auxi")
        return start, size, _content(file, auxi) if auxi else b""


def _auxi_frequency(auxi: bytes) -> int:
    """Hz, or 0. The chunk is SDR Console's XML, or SpectraVue's record: two 16-byte times and then the frequency."""
    text = auxi.replace(b"\0", b"")
    if b"<?xml" not in text[:8]:
        return int.from_bytes(auxi[32:36], "little")
    found = re.search(rb'RadioCenterFreq="(\d{1,12})', text)
    return int(found[1]) if found else 0


def describe(path: Path) -> Stored:
    import soundfile

    try:
        with path.open("rb") as file:
            sound = soundfile.info(file)
    except soundfile.LibsndfileError as error:
        raise FhadvError(f"this WAV file is damaged: {error.error_string}") from error
    require(sound.subtype in _DATATYPES, f"this WAV file holds compressed audio ({sound.subtype_info}), not IQ")
    require(sound.channels % 2 == 0, f"this WAV file has {sound.channels} channel(s), but IQ needs two; is it audio?")
    start, size, auxi = _layout(path)
    capture = names.capture_in(path.name) | {"core:header_bytes": start}
    if (frequency := _auxi_frequency(auxi)) and capture.get("core:frequency", 0) < _WRAP:
        capture["core:frequency"] = float(frequency)
    fields = {
        "core:datatype": _DATATYPES[sound.subtype],
        "core:sample_rate": float(sound.samplerate),
        "core:num_channels": sound.channels // 2,
        "core:trailing_bytes": path.stat().st_size - start - size,
    }
    return as_dataset(path, WAV, fields, [capture])
