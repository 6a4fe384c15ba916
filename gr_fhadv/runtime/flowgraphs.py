"""Where the block files and flowgraphs are, and compiling a flowgraph with grcc."""

import os
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gr_fhadv.blocks import require_gnuradio
from gr_fhadv.blocks.support.failure import losers
from gr_fhadv.errors import FhadvError, require

_PACKAGE = Path(__file__).resolve().parents[1]
_SHARE = _PACKAGE / "share" if (_PACKAGE / "share").is_dir() else _PACKAGE.parent  # a wheel, or a checkout
BLOCK_FILES, FLOWGRAPHS = _SHARE / "grc", _SHARE / "flowgraphs"
_GRCC = "import sys; from gnuradio.grc.compiler import main; sys.exit(main())"


def shipped_names() -> list[str]:
    return sorted(file.stem for file in FLOWGRAPHS.glob("*.grc"))


def find_flowgraph(name: str) -> Path:
    """A shipped flowgraph's name, or any .grc file."""
    file = FLOWGRAPHS / f"{name}.grc" if name in shipped_names() else Path(name)
    require(file.is_file(), f"no flowgraph '{name}'; give a .grc file or one of {', '.join(shipped_names())}")
    return file


def block_path_environment() -> dict[str, str]:
    paths = [os.environ.get("GRC_BLOCKS_PATH"), str(BLOCK_FILES)]
    return {**os.environ, "GRC_BLOCKS_PATH": os.pathsep.join(filter(None, paths))}


def compile_flowgraphs(names: Sequence[str], folder: Path) -> list[Path]:
    """The Python files that grcc makes in an empty `folder`, sorted by name."""
    require_gnuradio()
    command = [sys.executable, "-c", _GRCC, "-o", str(folder), *(str(find_flowgraph(name).resolve()) for name in names)]
    done = subprocess.run(command, env=block_path_environment(), capture_output=True, text=True)
    scripts = sorted(file for file in folder.glob("*.py") if os.access(file, os.X_OK))
    lines = [line.strip() for line in (done.stdout + done.stderr).splitlines() if line.strip()]
    cause = [
        line
        for line in lines
        if not line.startswith(("<<<", ">>>", "Block paths", "/", "*", "Traceback", "File", "log :"))
    ]
    require(done.returncode == 0 and len(scripts) == len(names), f"grcc failed: {' '.join(cause[-6:])}")
    return scripts


def flowgraph_class(script: Path) -> Any:
    """The top block that a compiled flowgraph defines; its parameters are the flowgraph's."""
    return runpy.run_path(str(script))[script.stem]


def run_flowgraph(name: str, arguments: Sequence[str]) -> None:
    """Compile a flowgraph and run it with a command line. It is an error if our blocks lose samples."""
    with tempfile.TemporaryDirectory(prefix="fhadv-") as folder:
        (script,) = compile_flowgraphs([name], Path(folder))
        sys.path.insert(0, folder)  # embedded Python blocks are compiled beside it
        main = runpy.run_path(str(script))["main"]
    sys.argv = [f"fhadv run {name}", *arguments]
    losers.clear()
    try:
        main()
    except FhadvError:
        raise
    except (ValueError, OverflowError) as error:  # from a parameter's expression, such as float(snr_db)
        raise FhadvError(f"{name} cannot run with '{' '.join(arguments)}': {error}") from error
    except SystemExit as stop:  # Companion's programs answer Ctrl-C so
        if stop.code:
            raise
    require(not losers, f"{name} lost samples in {', '.join(sorted(losers))}, as told above")
