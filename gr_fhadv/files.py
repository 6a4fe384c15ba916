"""The output guard: every command and block declares its files here, and replaces them only with whole ones."""

import os
import shutil
import stat
import threading
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, ClassVar
from weakref import WeakSet

from gr_fhadv.errors import FhadvError, require

PathName = str | os.PathLike[str]


def real_path(path: PathName) -> Path:
    """The file that `path` means, through links and through `..` after folders that do not exist yet."""
    return Path(path if is_stream(path) else os.path.realpath(path))


def is_stream(path: PathName) -> bool:
    """Whether it is a named pipe or a device such as /dev/null, which is written into and never replaced."""
    return Path(path).is_fifo() or Path(path).is_char_device()


def reference_files(reference: object) -> list[Path]:
    """The files behind a model or method: a path, `file.py:function`, or several joined by `+`."""
    if not isinstance(reference, str | os.PathLike):
        return []
    members = [os.fspath(reference), *os.fspath(reference).split("+")]
    names = [*members, *(member.rpartition(":")[0] for member in members if ".py:" in member)]
    return [Path(name) for name in dict.fromkeys(names) if os.path.isfile(name)]


def _identity(path: PathName) -> Hashable:
    """Equal for all names of one file, hard links included, whether or not it exists yet."""
    real = real_path(path)
    return (real.stat().st_dev, real.stat().st_ino) if os.path.exists(real) else os.path.normcase(real)


def _identities(sources: Iterable[Any]) -> Iterator[Hashable]:
    for source in sources:
        if isinstance(source, str | os.PathLike):
            yield _identity(source)
        elif hasattr(source, "files"):
            yield from _identities(source.files)
        elif isinstance(getattr(source, "name", None), str | int) and hasattr(source, "fileno"):
            status = os.fstat(source.fileno())
            yield status.st_dev, status.st_ino


def _check_output(path: Path, force: bool) -> None:
    real = real_path(path)
    if os.path.lexists(real):
        require(real.is_file(), f"{path} is not an ordinary file; choose another name")
        # The mode is asked too, since root may write anything.
        require(real.stat().st_mode & 0o222 and os.access(real, os.W_OK), f"{path} is read-only")
        require(force, f"{path} exists; choose another name or overwrite it with --force")
    folder = next(parent for parent in real.parents if os.path.lexists(parent))
    require(folder.is_dir(), f"cannot write {path}: {folder} is not a folder")
    require(os.access(folder, os.W_OK), f"cannot write {path}: its folder is read-only")


def guard(
    writes: Iterable[PathName | None], reads: Iterable[object] = (), force: bool = False, streams: bool = False
) -> None:
    """Refuse, before any work, outputs that would destroy something or cannot be written.

    writes: the output files; None is skipped. No two may be the same file.
    reads: paths, open files and recordings, which are never replaced; see `reference_files` for models.
        Anything that is not a file, such as None or a `HopPlan`, is skipped.
    force: whether other existing files may be replaced. Read-only ones never are.
    streams: whether an output may be a named pipe or a device.
    """
    inputs, seen = set(_identities(reads)), dict[Hashable, Path]()
    outputs = [Path(path) for path in writes if path is not None and not (streams and is_stream(path))]
    for path in outputs:
        identity = _identity(path)
        require(identity not in inputs, f"{path} is the input; choose another output name")
        require(identity not in seen, f"{seen.get(identity)} and {path} are one file; give each output its own")
        seen[identity] = path
    for path in outputs:
        _check_output(path, force)


class Claim:
    """A block's `guard`, which also sees the files of the other blocks that are running. Takes `guard`'s arguments.

    Call `hold` when the block starts, `release` when it stops, and `check` just before opening an output.
    GNU Radio starts all blocks before any works, so by then a conflict is known.
    """

    _held: ClassVar[WeakSet["Claim"]] = WeakSet()
    _lock = threading.Lock()

    def __init__(
        self,
        writes: Iterable[PathName | None] = (),
        reads: Iterable[object] = (),
        force: bool = False,
        streams: bool = False,
    ) -> None:
        self.writes, self.reads = [path for path in writes if path is not None], list(reads)
        self._conflict = ""
        guard(self.writes, self.reads, force, streams)

    def _conflict_with(self, other: "Claim") -> str:
        uses = dict.fromkeys(_identities(other.writes), "output") | dict.fromkeys(_identities(other.reads), "input")
        for path in self.writes:
            if not is_stream(path) and (use := uses.get(_identity(path))):
                return f"{path} is the {use} of another block; choose another output name"
        return ""

    def hold(self) -> None:
        with self._lock:
            self._conflict = ""
            for other in set(self._held) - {self}:
                for writer, neighbour in ((self, other), (other, self)):
                    # Kept after the neighbour's release, since a short source may end before the sink opens.
                    writer._conflict = writer._conflict or writer._conflict_with(neighbour)
            self._held.add(self)

    def release(self) -> None:
        with self._lock:
            self._held.discard(self)

    def check(self) -> None:
        require(not self._conflict, self._conflict)


def create_like(path: Path, predecessor: Path) -> BinaryIO:
    """Open a new, unbuffered file that has the mode of the one it will replace, before it holds anything."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("wb", buffering=0)
    if predecessor.exists():
        shutil.copymode(predecessor, path)
    return file


@contextmanager
def replacing(path: PathName) -> Iterator[Path]:
    """Gives a temporary path to write, which takes the place of `path` if the block ends without an error.

    A link keeps pointing at the file, the file keeps its mode, and missing folders are made.
    """
    target = real_path(path)
    require(not is_stream(target), f"{path} is not an ordinary file; choose another name")
    partial = target.with_name(f".{target.name[:48]}.{os.urandom(4).hex()}.partial")
    try:
        create_like(partial, target).close()
        yield partial
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def open_stream(path: PathName) -> BinaryIO:
    """Open a named pipe or device for writing, without waiting for ever on a pipe that nothing reads."""
    try:
        descriptor = os.open(path, os.O_WRONLY | getattr(os, "O_NONBLOCK", 0))
    except OSError as error:
        reason = "nothing reads that pipe" if stat.S_ISFIFO(os.stat(path).st_mode) else error.strerror
        raise FhadvError(f"cannot write {path}: {reason}") from error
    if os.name == "posix":
        os.set_blocking(descriptor, True)
    return open(descriptor, "wb")


def write_together(contents: Mapping[Any, bytes | str]) -> None:
    """Write several files, by path. None is replaced until all are whole; text is stored as UTF-8."""
    with ExitStack() as finishing:
        for path, content in contents.items():
            with open_stream(path) if is_stream(path) else finishing.enter_context(replacing(path)).open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)


def write_atomically(path: PathName, content: bytes | str) -> None:
    """Readers see the old file or the new one, never a part."""
    write_together({path: content})
