"""Opening `.npz` and HDF5 datasets, without loading their windows and without ever unpickling."""

import shutil
import struct
import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np

from gr_fhadv.datasets.arrays import ArrayWindows, array_windows
from gr_fhadv.errors import FhadvError, describe, require

ARRAY_SUFFIXES = (".npz", ".h5", ".hdf5", ".hdf")
PICKLE_SUFFIXES = (".pkl", ".pickle", ".pt", ".pth")
_NAMES = {  # in any case; the first of each is RadioML 2018's
    "windows": ("x", "iq", "data"),
    "labels": ("y", "labels", "label"),
    "SNRs": ("z", "snr", "snrs", "snr_db"),
    "class names": ("classes", "class_names", "mods"),
}
_ZIP_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and the extra field, which follow it


class _NpzArray:
    """One array of an `.npz`, read where it lies. `numpy.load` would read all of it into memory."""

    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        member = archive.getinfo(f"{name}.npy")
        self._file: IO[bytes]
        if member.compress_type == zipfile.ZIP_STORED:
            self._file = open(str(archive.filename), "rb")  # noqa: SIM115
            self._file.seek(member.header_offset)
            self._file.seek(sum(_ZIP_HEADER.unpack(self._file.read(_ZIP_HEADER.size))), 1)
        else:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            require(
                member.file_size < shutil.disk_usage(tempfile.gettempdir()).free,
                f"unpacking {name} needs {member.file_size / 1e9:.3g} GB in {tempfile.gettempdir()}; set TMPDIR",
            )
            with archive.open(member) as packed:
                shutil.copyfileobj(packed, self._file)
            self._file.seek(0)
        npy: Any = np.lib.format
        read_header = npy.read_array_header_1_0 if npy.read_magic(self._file) == (1, 0) else npy.read_array_header_2_0
        self.shape, self._fortran, self.dtype = read_header(self._file)
        self._offset = self._file.tell()
        require(not self.dtype.hasobject, f"{name} is pickled, and pickles are never loaded; save numbers or strings")

    def __getitem__(self, rows: Any) -> Any:
        # Mapped anew for each read, so that the pages already read do not stay in this process's memory.
        mapped = np.memmap(self._file, self.dtype, "r", self._offset, self.shape, "F" if self._fortran else "C")
        return np.array(mapped[rows])

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()


def _choose(names: Iterable[str]) -> dict[str, str]:
    """The name of the array that plays each role."""
    chosen, listed = dict[str, str](), sorted(names)
    for role, usual in _NAMES.items():
        found = [name for name in listed if name.lower() in usual]
        require(len(found) < 2, f"both {' and '.join(found)} could be the {role}; keep only one")
        require(
            found or role not in ("windows", "labels"),
            f"it has no {role} (an array named {' or '.join(usual)}), only {', '.join(listed[:12]) or 'nothing'}",
        )
        if found:
            chosen[role] = found[0]
    return chosen


def _arrays_in(path: Path) -> dict[str, Any]:
    if path.suffix.lower() == ".npz":
        with zipfile.ZipFile(path) as archive:
            names = _choose(name.removesuffix(".npy") for name in archive.namelist())
            return {role: _NpzArray(archive, name) for role, name in names.items()}
    file = h5py.File(path, "r")  # it stays open for as long as its datasets are in use
    stored = {**file.attrs, **{name: item for name, item in file.items() if isinstance(item, h5py.Dataset)}}
    return {role: stored[name] for role, name in _choose(stored).items()}


def open_arrays(path: str | Path, classes: Sequence[str] | None = None) -> ArrayWindows:
    """The labelled windows of an `.npz` or HDF5 file, in the forms that `array_windows` takes.

    The arrays are named X (or iq, data), Y (labels, label), and optionally Z (snr, snrs, snr_db) and classes
    (class_names, mods). `classes` gives the names for a file that has none.
    """
    path = Path(path)
    require(path.is_file(), f"there is no file {path}")
    try:
        require(
            path.suffix.lower() not in PICKLE_SUFFIXES,
            "pickles can run code and are never loaded; convert it to .npz as docs/own-models.md shows",
        )
        arrays = _arrays_in(path)
        require(classes is None or "class names" not in arrays, "it names its own classes; leave out --classes")
        names = arrays["class names"][...] if "class names" in arrays else classes
        return replace(array_windows(arrays["windows"], arrays["labels"], arrays.get("SNRs"), names), files=(path,))
    except Exception as error:  # zipfile, zlib, NumPy and HDF5 each have their own ways to report damage
        raise FhadvError(f"{path}: {describe(error)}") from error
