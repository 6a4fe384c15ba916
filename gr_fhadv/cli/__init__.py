"""The `fhadv` command. Its modules import the library only when they run, which keeps --help quick."""

import os
import signal
import sys
from importlib import import_module
from typing import Any

import click

from gr_fhadv import __version__
from gr_fhadv.errors import FhadvError, describe

COMMANDS = (
    "demo", "generate", "classify", "hops", "attack", "receive", "info", "label", "score",
    "dataset", "train", "prepare", "evaluate", "reproduce", "run", "grc", "doctor",
)  # fmt: skip


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name) if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly, as after `| head`
        except (FhadvError, OSError) as error:
            raise click.ClickException(describe(error)) from error


@click.group(cls=_Commands, context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="fhadv")
def command() -> None:
    """Study how robust RF classifiers are, with frequency-hopping signals. Start with `fhadv demo`."""


def main() -> None:
    # Our matrices are too small for BLAS threads, which would only spin and slow torch down.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that files are closed
    command(prog_name="fhadv")
