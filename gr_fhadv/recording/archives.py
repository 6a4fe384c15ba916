"""SigMF archives. Members are read where they lie, never unpacked, so no name in an archive can touch the disk."""

import errno
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from gr_fhadv.errors import FhadvError, require
from gr_fhadv.recording.containers import (
    MAX_MEMBERS,
    MAX_METADATA_BYTES,
    META,
    Stored,
    base_of,
    dataset_name,
    pair_of,
    parse_metadata,
)

SIGMF_ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip", ".sigmf.bz2")
ARCHIVES = (*SIGMF_ARCHIVES, ".tar", ".tar.gz", ".tar.xz", ".tar.bz2", ".tgz", ".zip")
MAX_EXPANSION = 100_000  # silence packs about 7,000 to 1
MAX_UNPACKED_BYTES = 256 << 30
_MAX_PADDING = 64 << 20  # after a tar's last member; tar itself writes 10 kB
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, EOFError, lzma.LZMAError, zlib.error)
Member = tarfile.TarInfo | zipfile.ZipInfo


@contextmanager
def unpacking(name: object) -> Iterator[None]:
    """Turns the many errors of a damaged archive into one line."""
    try:
        yield
    except (*_DAMAGE, OSError) as error:
        # gzip and bz2 report damage as an OSError without a number, and zipfile seeks to where no file reaches.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise FhadvError(f"{name} is not an archive, or is damaged or cut short: {error}") from error
    except NotImplementedError as error:
        raise FhadvError(f"{name}: {error}; unpack it first") from error


def _open_member(path: Path, member: Member) -> IO[bytes]:
    if isinstance(member, zipfile.ZipInfo):
        with zipfile.ZipFile(path) as packed:
            return packed.open(member)
    archive = tarfile.open(path)  # noqa: SIM115
    file = archive.extractfile(member)
    assert file is not None
    file.close = archive.close  # type: ignore[method-assign]
    return file


def _members(path: Path) -> Iterator[tuple[str, int, Member, Callable[[Any], Any]]]:
    """One pass: each member's name ("" unless a plain file), size and record, and the function that opens it now."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as packed:
            for info in packed.infolist():
                require(not info.flag_bits & 1, f"{path} is encrypted; unpack it first")
                yield info.filename, info.file_size, info, packed.open
    else:
        with tarfile.open(path) as archive:
            yield from ((info.name if info.isfile() else "", info.size, info, archive.extractfile) for info in archive)
            archive.fileobj.read(_MAX_PADDING)  # gzip's checksum comes after the end of the tar


def from_archive(path: Path) -> list[Stored]:
    members: dict[PurePosixPath, tuple[int, Callable[[], IO[bytes]]]] = {}
    metas, unpacked, described = {}, 0, 0
    most = min(MAX_UNPACKED_BYTES, MAX_EXPANSION * path.stat().st_size)
    with unpacking(path):
        for number, (name, size, member, open_now) in enumerate(_members(path)):
            unpacked += size
            require(number < MAX_MEMBERS, f"{path} holds more than {MAX_MEMBERS} files; unpack what you need")
            require(
                unpacked <= most, f"{path} would unpack to over {most >> 20} MB; unpack it yourself if you trust it"
            )
            inner = PurePosixPath(name)
            if not name or inner.name.startswith("._"):  # macOS adds such twins
                continue
            members[inner] = size, partial(_open_member, path, member)
            if name.endswith(META):
                described += size
                limit = f"the {MAX_METADATA_BYTES >> 20} MB limit for metadata"
                require(described <= MAX_METADATA_BYTES, f"{path}: {name} takes it past {limit}")
                metas[inner] = parse_metadata(open_now(member).read(size))
    found, short_names = [], len({meta.name for meta in metas}) == len(metas)
    for meta, (metadata, problem) in metas.items():
        data = meta.parent / (dataset_name(path, metadata) or pair_of(meta.name)[1].name)
        size, open_data = members.get(data, (0, None))
        name = str(base_of(meta.name if short_names else str(meta)))
        found.append(Stored(name, metadata, open_data, size, (path,), None, problem=problem))
    return found
