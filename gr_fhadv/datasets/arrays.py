"""Windows held in arrays, as RadioML and most other datasets keep them. Only the rows in use are read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from gr_fhadv.datasets.generated import Batch, Window, signal_power
from gr_fhadv.errors import FhadvError, require
from gr_fhadv.waveform.layouts import layout_of, to_complex

_ROWS_AT_ONCE = 256  # HDF5 slows down on longer lists of rows
_LABELS_AT_ONCE = 1 << 16


def as_array(values: Any) -> Any:
    """Anything with a shape that gives NumPy arrays when indexed. Arrays on disk stay there."""
    if isinstance(values, torch.Tensor):
        return values.numpy(force=True)
    try:
        return values if isinstance(getattr(values, "dtype", None), np.dtype) else np.asarray(values)
    except ValueError as error:
        raise FhadvError(f"the rows of an array must be of one length: {error}") from error


def as_names(values: Any) -> list[str]:
    return [name.decode(errors="replace") if isinstance(name, bytes) else str(name) for name in np.ravel(values)]


def _from_one_hot(labels: Any) -> NDArray[Any]:
    found = []
    for first in range(0, labels.shape[0], _LABELS_AT_ONCE):
        part = labels[first : first + _LABELS_AT_ONCE]
        require(((part != 0).sum(1) == 1).all(), "one-hot labels must mark exactly one class in each row")
        found.append((part != 0).argmax(1))
    return np.concatenate(found)


def _read_labels(labels: Any, names: list[str]) -> tuple[NDArray[np.int64], list[str]]:
    """Class numbers and the classes' names, from numbers, one-hot rows or text."""
    one_hot = len(labels.shape) == 2 and labels.shape[1] > 1 and labels.dtype.kind in "biuf"
    values = _from_one_hot(labels) if one_hot else np.ravel(labels[:])
    require(not (one_hot and names) or len(names) == labels.shape[1], "there must be one name for each one-hot column")
    if values.dtype.kind in "OSU":
        distinct, places = np.unique(values, return_inverse=True)
        found = as_names(distinct)
        names = names or found
        unknown = [name for name in found if name not in names]
        require(not unknown, f"the labels {', '.join(unknown[:6])} are not among the classes {', '.join(names)}")
        return np.array([names.index(name) for name in found])[places], names
    whole = values.dtype.kind in "biuf" and ((values >= 0) & (values < 1 << 31) & (values == np.floor(values))).all()
    require(whole, "the labels must be class numbers from 0, one-hot rows, or names")
    require(not names or values.max() < len(names), f"there is a class {values.max()}, but only {len(names)} names")
    return values.astype(np.int64), names


@dataclass(frozen=True, eq=False)
class ArrayWindows:
    """Make one with `array_windows` or `open_arrays`.

    rows: [count], the rows of `iq` that are in use.
    labels: [count] class numbers. snr_db: [count], NaN where unknown. names: of the classes; empty if unknown.
    files: where the arrays lie, if on disk.
    """

    iq: Any
    rows: NDArray[np.int64]
    labels: NDArray[np.int64]
    snr_db: NDArray[np.float64]
    names: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()

    @property
    def form(self) -> tuple[str, int]:
        """The windows' layout, and the samples in each."""
        return layout_of(self.iq.shape, self.iq.dtype.kind == "c")

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> Window:
        iq, label, snr_db, power = self.batch([index])
        return Window(iq[0], int(label), float(snr_db), float(power))

    def _read(self, rows: NDArray[np.int64]) -> NDArray[Any]:
        """`rows` rise. Where they lie close together, one slice is much faster than a list."""
        close = rows[-1] - rows[0] < 4 * len(rows)
        return np.asarray(self.iq[rows[0] : rows[-1] + 1][rows - rows[0]] if close else self.iq[rows])

    def batch(self, indices: Sequence[int]) -> Batch:
        wanted = np.asarray(indices)
        rows, places = np.unique(self.rows[wanted], return_inverse=True)
        parts = [self._read(rows[first : first + _ROWS_AT_ONCE]) for first in range(0, len(rows), _ROWS_AT_ONCE)]
        single = np.complex64 if self.iq.dtype.kind == "c" else np.float32
        iq = to_complex(torch.from_numpy(np.concatenate(parts, dtype=single)[places]))
        finite = iq.sum(1).isfinite().numpy()
        require(finite.all(), f"window {self.rows[wanted][finite.argmin()]} holds NaN or infinity")
        snr_db = torch.from_numpy(self.snr_db[wanted]).float()
        return Batch(iq, torch.from_numpy(self.labels[wanted]), snr_db, signal_power(iq, snr_db))

    def subset(self, indices: NDArray[np.int64]) -> "ArrayWindows":
        return replace(self, rows=self.rows[indices], labels=self.labels[indices], snr_db=self.snr_db[indices])

    def numbered_as(self, classes: Sequence[str], whose: str) -> "ArrayWindows":
        """The same windows, numbered as a model's outputs. Classes go by name where both have names."""
        if self.names and list(classes) != [str(number) for number in range(len(classes))]:
            unknown = [self.names[label] for label in np.unique(self.labels) if self.names[label] not in classes]
            require(not unknown, f"{whose} has no class named {', '.join(unknown[:6])}; it has {', '.join(classes)}")
            numbers = np.array([classes.index(name) if name in classes else -1 for name in self.names])
            return replace(self, labels=numbers[self.labels], names=tuple(classes))
        require(
            len(self.names) in (0, len(classes)),
            f"the data has {len(self.names)} classes and {whose} has {len(classes)}; name all of its with --classes",
        )
        require(
            self.labels.max() < len(classes),
            f"the data has class {self.labels.max()}, but {whose} has only classes 0 to {len(classes) - 1}",
        )
        return replace(self, names=self.names or tuple(classes))


def array_windows(iq: Any, labels: Any, snr_db: Any = None, classes: Sequence[str] | None = None) -> ArrayWindows:
    """Labelled windows from NumPy arrays, tensors or h5py datasets.

    iq: complex [count, n], or real [count, 2, n], [count, n, 2] or [count, 1, 2, n].
    labels: [count] class numbers or names, or one-hot [count, classes].
    snr_db: a number, or [count]. classes: names in the order of their numbers; by default, labels that are names
    are numbered in sorted order.
    """
    iq, labels, names = as_array(iq), as_array(labels), [] if classes is None else as_names(classes)
    require(iq.dtype.kind in "iufc" and 0 not in iq.shape, f"iq holds no samples: it is {iq.dtype} {list(iq.shape)}")
    layout_of(iq.shape, iq.dtype.kind == "c")
    count = iq.shape[0]
    require(len(set(names)) == len(names), "two classes have the same name")
    require(labels.shape[:1] == (count,), f"there are {count} windows, but the labels have shape {list(labels.shape)}")
    numbers, names = _read_labels(labels, names)
    require(len(numbers) == count, f"there must be one label for each window, not {list(labels.shape[1:])}")
    snrs = np.ravel(as_array(np.nan if snr_db is None else snr_db)[...])
    require(snrs.dtype.kind in "iuf" and len(snrs) in (1, count), f"the SNRs must be {count} numbers, in dB")
    return ArrayWindows(iq, np.arange(count), numbers, np.broadcast_to(snrs.astype(np.float64), count), tuple(names))
