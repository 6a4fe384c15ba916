"""Recognising containers, so that no header is ever taken for samples."""

import re
import zlib

HEAD_BYTES = 512
WAV, NPY, FILE_META = "WAV", "NumPy array", "GNU Radio file-meta"
_SDRIQ = "SDRangel .sdriq"
# Each pattern is at least four bytes long, so that samples match by chance less than once in 10^8 files.
_BY_CONTENT = {
    WAV: rb"(RIFF|RF64)....WAVE",
    NPY: rb"\x93NUMPY",
    FILE_META: rb"\x09?\x07\x02\x00.(strt|bytes|cplx|type|size|rx_time|rx_rate|version)",
    "HDF5": rb"\x89HDF\r\n",
    "MATLAB": rb"MATLAB ",
    "MIDAS BLUE": rb"BLUE(IEEE|EEEI)",
    "NI TDMS": rb"TDSm",
    "SatDump ZIQ": rb"ZIQ[_2]",
    "Rohde & Schwarz .wv": rb"\{TYPE:",
    "Wave64, BW64 or big-endian WAV": rb"riff\x2e\x91|(BW64|RIFX)....WAVE",
    "FLAC": rb"fLaC",
    "Ogg": rb"OggS\x00",
    "AIFF": rb"FORM....AIF",
    "packet capture": rb"\xd4\xc3\xb2\xa1|\xa1\xb2\xc3\xd4|\x4d\x3c\xb2\xa1|\x0a\x0d\x0d\x0a",
    "Python pickle": rb"\x80[\x04\x05]\x95...\x00{5}",
    "Parquet": rb"PAR1",
    "PNG": rb"\x89PNG",
    "PDF": rb"%PDF-",
    "XML": rb"<\?xml|<DataFile",
    "zip or .npz": rb"PK\x03\x04",
    "gzip": rb"\x1f\x8b\x08[\x00\x08]",
    "bzip2": rb"BZh.1AY&SY",
    "xz": rb"\xfd7zXZ",
    "Zstandard": rb"\x28\xb5\x2f\xfd",
    "7-Zip": rb"7z\xbc\xaf",
    "RAR": rb"Rar!\x1a",
    "tar": rb".{257}ustar",
}
_BY_SUFFIX = {
    _SDRIQ: (".sdriq",),
    "MATLAB": (".mat",),
    "HDF5": (".h5", ".hdf5"),
    "Python pickle": (".pkl", ".pickle"),
    "VITA 49": (".vrt", ".vita", ".vita49"),
    "safetensors": (".safetensors",),
    "text": (".csv", ".tsv", ".txt", ".json", ".toml"),
}
_PACKED = ("gzip", "bzip2", "xz", "Zstandard", "7-Zip", "RAR", "tar")
_DATASETS = ("HDF5", "zip or .npz")


def recognise(head: bytes, name: str = "") -> str | None:
    """The format of a file that begins with `head`, or None if it may be bare samples."""
    if len(head) >= 32 and zlib.crc32(head[:28]).to_bytes(4, "little") == head[28:32]:
        return _SDRIQ  # its header has no magic number, but ends in a checksum
    by_content = (format for format, pattern in _BY_CONTENT.items() if re.match(pattern, head, re.DOTALL))
    by_suffix = (format for format, suffixes in _BY_SUFFIX.items() if name.lower().endswith(suffixes))
    return next(by_content, None) or next(by_suffix, None)


def unreadable(format: str) -> str:
    """The refusal of a format, and the way out."""
    fix = "unpack it first" if format in _PACKED else "convert it to SigMF, WAV, .npy or raw IQ"
    datasets = "; `evaluate` and `train` take sets of windows in it" if format in _DATASETS else ""
    return f"its format is {format}, which is not read as a capture; {fix}{datasets}"
