"""Fitting a stream of unknown level into an integer datatype."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from gr_fhadv.files import real_path
from gr_fhadv.recording.datatypes import Datatype
from gr_fhadv.recording.reader import CHUNK
from gr_fhadv.waveform.modulation import Samples

_SCALED_PEAK = 0.9  # of full scale, which leaves a radio's filters some headroom


@contextmanager
def unclipped(chunks: Iterable[Samples], datatype: Datatype, folder: Path) -> Iterator[tuple[float, Iterable[Samples]]]:
    """One gain, which is 1 unless the datatype would clip, and the chunks with that gain.

    For an integer type the whole stream first goes to a nameless file in `folder`, to learn its peak.
    """
    if not datatype.is_integer:
        yield 1.0, chunks
        return
    with tempfile.TemporaryFile(dir=real_path(folder)) as held:
        peak = 0.0
        for chunk in chunks:
            parts = np.ascontiguousarray(chunk, np.complex64).view(np.float32)
            peak = float(np.max(np.abs(parts), where=np.isfinite(parts), initial=peak))
            held.write(parts.data)
        gain = 1.0 if peak <= datatype.largest else _SCALED_PEAK / peak
        held.seek(0)
        stored = iter(lambda: held.read(CHUNK * np.complex64().itemsize), b"")
        yield gain, (np.frombuffer(part, np.complex64) * np.float32(gain) for part in stored)
