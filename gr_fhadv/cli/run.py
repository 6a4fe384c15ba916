import click


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("flowgraph")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run(flowgraph: str, arguments: tuple[str, ...]) -> None:
    """Compile and run a flowgraph without Companion.

    FLOWGRAPH is a .grc file, or transmitter, attacker, adversary, receiver, record, replay, sdr_play,
    sdr_transmit, sdr_receive, usrp_transmit, usrp_receive or dashboard. `fhadv run FLOWGRAPH --help` lists its
    parameters. The status is 1 if samples were lost on the way.
    """
    from gr_fhadv.runtime.flowgraphs import run_flowgraph

    run_flowgraph(flowgraph, arguments)
