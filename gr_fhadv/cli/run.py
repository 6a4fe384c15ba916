import runpy
import sys
import tempfile
from pathlib import Path

import click


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("flowgraph")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run(flowgraph: str, arguments: tuple[str, ...]) -> None:
    """Compile and run a flowgraph without Companion.

    FLOWGRAPH is a .grc file, or transmitter, attacker, adversary, receiver, record, replay, sdr_play,
    sdr_transmit, sdr_receive or dashboard. `fhadv run FLOWGRAPH --help` lists its parameters.
    """
    from gr_fhadv.runtime.flowgraphs import compile_flowgraphs

    with tempfile.TemporaryDirectory(prefix="fhadv-") as folder:
        (script,) = compile_flowgraphs([flowgraph], Path(folder))
        sys.path.insert(0, folder)  # embedded Python blocks are compiled beside it
        main = runpy.run_path(str(script))["main"]
    sys.argv = [f"fhadv run {flowgraph}", *arguments]
    main()
