"""The paper's dataset as SigMF shards."""

import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gr_fhadv.datasets.generated import SPLIT_SHARES, WindowSet
from gr_fhadv.errors import FhadvError, require
from gr_fhadv.files import guard, real_path
from gr_fhadv.progress import Progress, no_progress
from gr_fhadv.recording.containers import base_of, pair_of
from gr_fhadv.recording.datatypes import Datatype
from gr_fhadv.recording.metadata import INCOMPLETE, ORIGIN, START, Fields, burst_annotation
from gr_fhadv.recording.reader import open_recording
from gr_fhadv.recording.synthetic import safe_gain
from gr_fhadv.recording.writer import RecordingWriter
from gr_fhadv.resume import Identity, digest, identify, require_same
from gr_fhadv.waveform.choice import choose_plan
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.stream import Burst

SHARD_WINDOWS = 800  # 420 MB as cf32 on the paper's plan
_SHARD_FILE = re.compile(rf"({'|'.join(SPLIT_SHARES)})-\d{{3,}}(\.incomplete(-\d+)?)?\.sigmf-(meta|data)")


class _Shard(NamedTuple):
    path: Path
    split: str
    windows: WindowSet
    indices: range


class PaperDataset:
    """The paper's dataset, split 70/20/10 into train, validation and test.

    plan: a hop plan or its TOML file. windows: for each class at each SNR. datatype: "cf32_le" or "ci16_le".
    `count` and `size` give its windows and bytes, before anything is written.
    """

    def __init__(
        self, plan: HopPlan | str | Path | None = None, seed: int = 0, windows: int = 400, datatype: str = "cf32_le"
    ) -> None:
        self._plan_file, self._plan, self._datatype = plan, choose_plan(plan), Datatype.parse(datatype)
        self._splits = {name: WindowSet.paper(name, self._plan, seed, windows) for name in SPLIT_SHARES}
        self._identity = identify({"plan": self._plan, "seed": seed, "windows": windows, "datatype": datatype})
        self.count = sum(map(len, self._splits.values()))
        self.size = self.count * self._plan.window * self._datatype.sample_bytes

    def _shards(self, folder: Path) -> Iterator[_Shard]:
        for split, windows in self._splits.items():
            for number, first in enumerate(range(0, len(windows), SHARD_WINDOWS)):
                indices = range(first, min(first + SHARD_WINDOWS, len(windows)))
                yield _Shard(folder / f"{split}-{number:03d}", split, windows, indices)

    def _write_shard(self, shard: _Shard) -> Iterator[None]:
        plan = self._plan
        fields = {
            "core:description": f"Frequency-hopping windows, {shard.split} split",
            "fhadv:plan": plan.to_dict(),
            "fhadv:seed": shard.windows.seed,
            "fhadv:split": shard.split,
            "fhadv:shard": digest(self._identity, shard.split, shard.indices),
            "fhadv:dataset": self._identity,
        }
        with RecordingWriter(shard.path, plan.sample_rate, self._datatype.name, fields=fields, force=True) as out:
            for index in shard.indices:
                window = shard.windows[index]
                gain = safe_gain(self._datatype, window.snr_db)
                # The jump in the global index says that each window stands alone.
                out.capture({START: out.count, "core:global_index": 2 * out.count, "core:frequency": 0, ORIGIN: 0})
                burst = Burst(out.count, plan.window, window.label, gain**2)
                out.annotate(burst_annotation(burst, plan) | {"fhadv:snr_db": window.snr_db})
                out.write(window.iq.numpy() * np.float32(gain))
                yield

    def write(self, folder: str | Path, force: bool = False, progress: Progress = no_progress) -> None:
        """Write the shards that `folder` lacks. `force` first removes every shard that is there."""
        folder = real_path(folder)
        old = sorted(file for file in folder.glob("*") if _SHARD_FILE.fullmatch(file.name))
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        room = shutil.disk_usage(nearest).free + sum(file.stat().st_size for file in old)
        require(self.size <= room, f"{folder} has room for only {room / 1e9:.3g} GB")
        shards = list(self._shards(folder))
        new = {file for shard in shards for file in pair_of(shard.path)}
        old = [file for file in old if file in new or "fhadv:shard" in _fields(base_of(file))]
        guard({*old, *new}, [self._plan_file], force=True)
        whole = {} if force else {base: _whole_samples(base, self._identity) for base in map(base_of, old)}
        kept = {shard.path for shard in shards if whole.get(shard.path) == len(shard.indices) * self._plan.window}
        for file in old:
            if base_of(file) not in kept:
                file.unlink()
        done = sum(len(shard.indices) for shard in shards if shard.path in kept)
        for shard in shards:
            for _ in () if shard.path in kept else self._write_shard(shard):
                done += 1
                progress(done, self.count, shard.split)


def _fields(base: Path) -> Fields:
    try:
        return dict(json.loads(pair_of(base)[0].read_bytes())["global"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _whole_samples(base: Path, identity: Identity) -> int:
    """The samples in a finished shard, or 0 in an unfinished one. A shard of any other dataset is refused."""
    fields = _fields(base)
    require_same(fields.get("fhadv:dataset"), identity, base)
    try:
        return 0 if fields.get(INCOMPLETE) else open_recording(base).count
    except FhadvError:  # its data file is missing
        return 0
