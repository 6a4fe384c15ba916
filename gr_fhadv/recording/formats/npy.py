"""One capture in a .npy file: complex [n], or real [n, 2] or [2, n]. Nothing pickled is ever loaded."""

import io
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, cast

import numpy as np

from gr_fhadv.errors import FhadvError, require
from gr_fhadv.recording.containers import Stored
from gr_fhadv.recording.formats import names
from gr_fhadv.recording.formats.raw import as_dataset
from gr_fhadv.recording.formats.signatures import NPY

_PARTS = ("f32", "f64", "i8", "i16", "i32", "u8", "u16", "u32")


class _Interleaved(io.RawIOBase):
    """A file that holds all of I and then all of Q from byte `start` on, read as if they alternated."""

    def __init__(self, path: Path, start: int, count: int, part_bytes: int) -> None:
        self._file, self._part_bytes, self._position = path.open("rb"), part_bytes, 0
        self._planes = start, start + count * part_bytes

    def seek(self, position: int, whence: int = 0) -> int:
        self._position = position
        return position

    def readinto(self, target: Any) -> int:
        pairs, filled = np.frombuffer(target, f"u{self._part_bytes}").reshape(-1, 2), 0
        for column, plane in enumerate(self._planes):
            self._file.seek(plane + self._position // 2)
            values = np.fromfile(self._file, pairs.dtype, len(pairs))
            pairs[: len(values), column] = values
            filled += values.nbytes
        self._position += filled
        return filled

    def close(self) -> None:
        self._file.close()


def describe(path: Path) -> Stored:
    try:
        mapped = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, OverflowError, TokenError) as error:
        raise FhadvError(f"this .npy file is damaged or cut short, or holds Python objects: {error}") from error
    array, start = mapped.squeeze(), int(mapped.offset)
    part = array.real.dtype
    number = f"{part.kind}{8 * part.itemsize}"
    require(number in _PARTS, f"this .npy file holds {array.dtype}; save it as complex64")
    is_complex = array.dtype.kind == "c"
    paired = not is_complex and array.ndim == 2 and 2 in array.shape
    require(
        array.ndim <= 1 or paired,
        f"this .npy file holds {array.dtype} {list(mapped.shape)}, but a capture is complex [n], or real [n, 2] or "
        "[2, n]; save a set of windows as .npz for `evaluate` and `train`",
    )
    order = "" if part.itemsize == 1 else "_be" if part.str[0] == ">" else "_le"
    fields = {
        "core:datatype": f"{'c' if is_complex or paired else 'r'}{number}{order}",
        "core:sample_rate": names.rate_in(path.name),
    }
    capture = names.capture_in(path.name)
    if not paired or (array if array.shape[1] == 2 else array.T).flags.c_contiguous:
        trailing = {"core:trailing_bytes": path.stat().st_size - start - array.nbytes}
        return as_dataset(path, NPY, fields | trailing, [capture | {"core:header_bytes": start}])
    count = array.size // 2
    return replace(
        as_dataset(path, NPY, fields, [capture]),
        open_data=lambda: cast(IO[bytes], _Interleaved(path, start, count, part.itemsize)),
        data_bytes=array.nbytes,
        meta_path=None,  # SigMF cannot describe this layout
    )
