"""Finding metadata and samples behind a path: a pair, an archive, a collection or a raw file."""

import json
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from gr_fhadv.errors import FhadvError, require

META, DATA, COLLECTION = ".sigmf-meta", ".sigmf-data", ".sigmf-collection"
ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip", ".sigmf.bz2", ".tar", ".tar.gz", ".tgz", ".zip")
MAX_METADATA_BYTES = 256 << 20
MAX_MEMBERS = 10_000
MAX_EXPANSION = 100_000  # silence packs about 7,000 to 1
MAX_UNPACKED_BYTES = 256 << 30


@dataclass(frozen=True)
class Stored:
    """One recording as found. `open_data` is None without samples; `meta_path` is None inside an archive."""

    name: str
    metadata: dict[str, Any] | None
    open_data: Callable[[], IO[bytes]] | None
    data_bytes: int
    files: tuple[Path, ...]
    meta_path: Path | None


def base_of(path: str | Path) -> Path:
    """A base, meta or data name as the base name; other dots in it are part of the name."""
    return Path(os.fspath(path).removesuffix(META).removesuffix(DATA))


def pair_of(path: str | Path) -> tuple[Path, Path]:
    base = base_of(path)
    return Path(f"{base}{META}"), Path(f"{base}{DATA}")


@contextmanager
def unpacking(name: object) -> Iterator[None]:
    try:
        yield
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, lzma.LZMAError, zlib.error) as error:
        raise FhadvError(f"{name} is not an archive, or is damaged or cut short: {error}") from error


def _parse(name: object, size: int, opener: Callable[[], IO[bytes]]) -> dict[str, Any]:
    require(size <= MAX_METADATA_BYTES, f"{name} is larger than the {MAX_METADATA_BYTES >> 20} MB limit for metadata")
    try:
        with opener() as file:
            content = json.loads(file.read(size))
    except (ValueError, RecursionError) as error:
        raise FhadvError(f"{name} is not valid JSON: {error}") from error
    require(isinstance(content, dict), f"{name} must hold a JSON object")
    return dict(content)


def _dataset_name(name: object, metadata: dict[str, Any]) -> str | None:
    fields = metadata.get("global")
    dataset = fields.get("core:dataset") if isinstance(fields, dict) else None
    return _inside(name, "core:dataset", dataset) if dataset else None


def _inside(name: object, key: str, reference: object) -> str:
    path = PurePosixPath(str(reference).replace("\\", "/"))
    require(
        not path.is_absolute() and ".." not in path.parts,
        f"{name}: {key} '{reference}' leaves the recording's folder; move that file beside it",
    )
    return str(path)


def _beside(meta: Path, reference: str) -> Path:
    path = meta.parent / reference
    require(
        path.resolve().is_relative_to(meta.parent.resolve()),
        f"{meta}: '{reference}' links to outside the recording's folder; move that file beside it",
    )
    return path


def _reader(path: Path) -> Callable[[], IO[bytes]]:
    return lambda: path.open("rb")


def _from_meta(meta: Path, in_collection: bool = False) -> list[Stored]:
    metadata = _parse(meta, meta.stat().st_size, _reader(meta))
    if "collection" in metadata and not in_collection:
        return _from_collection(meta, metadata["collection"])
    dataset = _dataset_name(meta, metadata)
    data = _beside(meta, dataset) if dataset else pair_of(meta)[1]
    if not data.is_file():
        return [Stored(base_of(meta).name, metadata, None, 0, (meta,), meta)]
    return [Stored(base_of(meta).name, metadata, _reader(data), data.stat().st_size, (meta, data), meta)]


def _from_collection(path: Path, collection: Any) -> list[Stored]:
    try:
        names = [entry["name"] if isinstance(entry, dict) else entry[0] for entry in collection["core:streams"]]
    except (KeyError, TypeError, IndexError) as error:
        raise FhadvError(f"{path} is a collection without a list of named core:streams") from error
    require(len(names) <= MAX_MEMBERS, f"{path} lists more than {MAX_MEMBERS} recordings")
    metas = [_beside(path, str(pair_of(_inside(path, "stream", name))[0])) for name in names]
    for meta in metas:
        require(meta.is_file(), f"{path} lists {meta.name}, which is not beside it")
    return [stored for meta in metas for stored in _from_meta(meta, in_collection=True)]


def _open_member(path: Path, member: tarfile.TarInfo | zipfile.ZipInfo) -> IO[bytes]:
    """Members are read where they lie, never unpacked, so no name in an archive can touch the disk."""
    if isinstance(member, zipfile.ZipInfo):
        require(not member.flag_bits & 1, f"{path} is encrypted; unpack it first")
        with zipfile.ZipFile(path) as packed:
            return packed.open(member)
    archive = tarfile.open(path)  # noqa: SIM115
    file = archive.extractfile(member)
    assert file is not None
    file.close = archive.close  # type: ignore[method-assign]
    return file


def _members(path: Path) -> Iterator[tuple[str, int, tarfile.TarInfo | zipfile.ZipInfo]]:
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as packed:
            yield from ((info.filename, info.file_size, info) for info in packed.infolist())
    else:
        with tarfile.open(path) as archive:
            yield from ((info.name if info.isfile() else "", info.size, info) for info in archive)


def _from_archive(path: Path) -> list[Stored]:
    members, unpacked = {}, 0
    most = min(MAX_UNPACKED_BYTES, MAX_EXPANSION * path.stat().st_size)
    for number, (name, size, member) in enumerate(_members(path)):
        unpacked += size
        require(number < MAX_MEMBERS, f"{path} holds more than {MAX_MEMBERS} files; unpack what you need")
        require(unpacked <= most, f"{path} would unpack to over {most >> 20} MB; unpack it yourself if you trust it")
        require(
            size <= MAX_METADATA_BYTES or not name.endswith(META),
            f"{path}: {name} is larger than the {MAX_METADATA_BYTES >> 20} MB limit for metadata",
        )
        if name and not PurePosixPath(name).name.startswith("._"):  # macOS adds such twins
            members[PurePosixPath(name)] = size, partial(_open_member, path, member)
    found = []
    metas = [name for name in members if name.name.endswith(META)]
    short_names = len({name.name for name in metas}) == len(metas)
    for meta in metas:
        metadata = _parse(f"{path}: {meta}", *members[meta])
        data = meta.parent / (_dataset_name(path, metadata) or pair_of(meta.name)[1].name)
        size, opener = members.get(data, (0, None))
        found.append(
            Stored(str(base_of(meta.name if short_names else str(meta))), metadata, opener, size, (path,), None)
        )
    return found


def find_recordings(path: str | Path) -> list[Stored]:
    path, meta = Path(path), pair_of(path)[0]
    named = [file for file in (Path(f"{path}{end}") for end in ("", COLLECTION, *ARCHIVES)) if file.is_file()]
    # "capture.cf32" may be the core:dataset of "capture.sigmf-meta".
    sibling = path.parent / (path.stem + META)
    if path.is_file() and path.name.endswith(ARCHIVES):
        with unpacking(path):
            found = _from_archive(path)
    elif meta.is_file():
        found = _from_meta(meta)
    elif not named:
        data = pair_of(path)[1]
        require(data.is_file(), f"no recording at {path}: neither it nor {meta.name} exists")
        return find_recordings(data)
    elif named[0] != path:
        return find_recordings(named[0])
    elif path.name.endswith(COLLECTION):
        found = _from_meta(path)
    else:
        found = [s for s in _from_meta(sibling) if path in s.files] if sibling.is_file() else []
        found = found or [Stored(path.name, None, _reader(path), path.stat().st_size, (path,), meta)]
    require(found, f"{path} holds no SigMF recording")
    return found
