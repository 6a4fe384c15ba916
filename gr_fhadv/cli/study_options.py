"""What the commands `evaluate` and `train` share."""

from typing import Any

import click

from gr_fhadv.cli import options

class_names = click.option(
    "--classes",
    metavar="LIST",
    callback=lambda ctx, param, text: text and [name.strip() for name in text.split(",")],
    help="For .npz and HDF5 files: the classes' names, in the order of their numbers.",
)


def reading_of(given: dict[str, Any]) -> dict[str, Any]:
    """Take the values of `options.reading` out of a command's arguments."""
    declared = click.command()(options.reading(lambda: None)).params
    return {name: given.pop(name) for param in declared if (name := param.name)}
