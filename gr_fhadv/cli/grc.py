import click


@click.command()
@click.argument("flowgraphs", nargs=-1)
@click.option("--install", is_flag=True, help="Register the blocks with Companion for good, however it is started.")
@click.option("--uninstall", is_flag=True, help="Take them out again.")
def grc(flowgraphs: tuple[str, ...], install: bool, uninstall: bool) -> None:
    """Open GNU Radio Companion with our blocks.

    FLOWGRAPHS are .grc files, or names of ours (such as dashboard), which are copied to this folder first.
    """
    from gr_fhadv.runtime import companion

    if install:
        click.echo(f"Registered the blocks in {companion.register_blocks()}; restart Companion to see them.")
    elif uninstall:
        click.echo(f"Removed the blocks from {companion.unregister_blocks()}.")
    else:
        companion.open_companion(flowgraphs)
