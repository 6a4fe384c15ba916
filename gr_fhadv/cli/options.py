"""Options that several commands share."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from gr_fhadv.attacks import registry
from gr_fhadv.models.names import BUILT_IN

Function = TypeVar("Function", bound=Callable[..., Any])
PATH = click.Path(path_type=Path)
COUNT, SEED = click.IntRange(min=1), click.IntRange(0, 2**31)
MODEL_HELP = f"{', '.join(BUILT_IN)}, a file from `train`, or file.py:function."
METHOD_HELP = f"{', '.join(registry.METHODS)}, or your own as file.py:name."
READING = ("rate", "datatype", "channel", "swap_iq")  # the names that `reading` adds


class Number(click.ParamType):
    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number: float = click.FLOAT.convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number", param, ctx)
        return number


NUMBER = Number()


def listed(name: str, item: click.ParamType, default: str | None, help: str) -> Callable[[Function], Function]:
    """An option that may be repeated or hold a comma-separated list."""

    def split(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> tuple[Any, ...]:
        parts = [part.strip() for value in values for part in value.split(",")]
        return tuple(dict.fromkeys(item.convert(part, param, ctx) for part in parts))

    defaults = [default] if default else []
    return click.option(
        f"--{name}", f"{name}s", multiple=True, default=defaults, callback=split, metavar="LIST", help=help
    )


model = click.option("--model", default="compact", help=MODEL_HELP)
device = click.option("--device", default="cpu", help="cpu, cuda or cuda:N.")
force = click.option("--force", is_flag=True, help="Replace what is already there.")
plan = click.option("--plan", type=PATH, help="A hop plan in TOML, instead of the paper's.")
key = click.option("--key", default="fhadv", help="The key that transmitter and receiver share.")
seed = click.option("--seed", type=SEED, default=0, help="Seeds every random choice.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, one object a line.")
origin = click.option(
    "--origin",
    type=NUMBER,
    metavar="HZ",
    help="Where the plan's 0 Hz lies from the capture's centre, if not as stored or 0.",
)


def method_options(function: Function) -> Function:
    """An option for each of `registry.OPTIONS`, None unless given."""
    types = {int: click.INT, float: NUMBER, Path: PATH, str: click.STRING}
    for name, option in reversed(registry.OPTIONS.items()):
        kind = click.Choice(option.kind) if isinstance(option.kind, tuple) else types[option.kind]
        users = ", ".join(method for method, entry in registry.METHODS.items() if name in entry.options)
        only = "; digital only" if option.threats == (registry.DIGITAL,) else ""
        flag = f"--{name.replace('_', '-')}"
        function = click.option(flag, type=kind, help=f"{option.help} ({users}{only})")(function)
    return function


def reading(function: Function) -> Function:
    """--rate, --datatype, --channel and --swap-iq, as `open_recordings` takes them."""
    for option in (
        click.option("--swap-iq", is_flag=True, help="The file holds Q before I, which mirrors the spectrum."),
        click.option("--channel", type=int, help="Which of several channels to read, from 0."),
        click.option("--datatype", help="Such as cf32_le or cs16, for raw IQ or to override the metadata."),
        click.option("--rate", type=NUMBER, help="Samples a second, for raw IQ or to override the metadata."),
    ):
        function = option(function)
    return function


def one_recording(function: Function) -> Function:
    """The same and --select, as `open_recording` takes them."""
    return reading(click.option("--select", help="Which recording of an archive or collection to read.")(function))
