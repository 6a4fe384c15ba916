"""Making GNU Radio Companion find our blocks, and run flowgraphs in our environment."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from gr_fhadv.blocks import require_gnuradio
from gr_fhadv.errors import require
from gr_fhadv.files import write_atomically
from gr_fhadv.runtime.flowgraphs import BLOCK_FILES, block_path_environment, find_flowgraph, shipped_names

_FIRST_IMPORT = "    from gr_fhadv import blocks as fhadv\n"


def user_block_folder() -> Path:
    """It differs between releases, so ask the installed Companion."""
    require_gnuradio()
    from gnuradio.grc.core.Config import Config

    return Path(Config.hier_block_lib_dir)


def _registered_text(file: Path) -> str:
    """Companion runs flowgraphs with its own Python, which cannot see ours; this makes them start again in it."""
    restart = (
        f"    import os, sys; __name__ == '__main__' and sys.prefix != {sys.prefix!a} "
        f"and os.execv({sys.executable!a}, [{sys.executable!a}, '-u', *sys.argv])\n"
    )
    return file.read_text().replace(_FIRST_IMPORT, restart + _FIRST_IMPORT)


def blocks_registered() -> bool:
    copies = {user_block_folder() / file.name: file for file in BLOCK_FILES.glob("*.yml")}
    return all(copy.is_file() and copy.read_text() == _registered_text(file) for copy, file in copies.items())


def register_blocks() -> Path:
    for file in BLOCK_FILES.glob("*.yml"):
        write_atomically(user_block_folder() / file.name, _registered_text(file))
    return user_block_folder()


def unregister_blocks() -> Path:
    for file in BLOCK_FILES.glob("*.yml"):
        (user_block_folder() / file.name).unlink(missing_ok=True)
    return user_block_folder()


def find_companion() -> str | None:
    beside = os.pathsep.join([str(Path(sys.base_prefix, "bin")), os.environ.get("PATH", "")])
    return shutil.which("gnuradio-companion", path=beside)


def _working_copy(name: str) -> str:
    """Companion writes beside a flowgraph, so a shipped one is opened as a copy in the current folder."""
    if name not in shipped_names():
        return str(find_flowgraph(name))
    copy = Path(f"{name}.grc")
    if not copy.exists():
        shutil.copyfile(find_flowgraph(name), copy)
    return str(copy)


def open_companion(flowgraphs: Sequence[str]) -> NoReturn:
    require_gnuradio()
    program = find_companion()
    require(program, "gnuradio-companion is not installed; conda-forge has it as gnuradio-grc")
    require(
        sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"),
        "Companion needs a display, and DISPLAY is not set; `fhadv run` runs flowgraphs without one",
    )
    arguments = [sys.executable, str(program), *map(_working_copy, flowgraphs)]
    os.execve(sys.executable, arguments, block_path_environment())
