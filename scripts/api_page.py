"""Prints docs/api.md from the public names' signatures and docstrings: `make api`."""

import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from typing import Any

import gr_fhadv

INTRODUCTION = """# Python API

Every public name, made from the code by `make api`. Samples are complex64, shapes stand in square brackets, and
powers are linear unless a name ends in `_db`. Mistakes in input raise `gr_fhadv.FhadvError`.

These parameters mean the same everywhere:

| Parameter | Meaning |
|---|---|
| `model` | A `Model`. Blocks and the top-level calls also take whatever `load_model` does |
| `plan` | A `HopPlan`; blocks and the top-level calls also take its TOML file. None is the model's, or the paper's |
| `path`, `recording` | A file's name; what `open_recording` returns |
| `key` | The text that transmitter and receiver share |
| `origin` | Hz from a stream's centre to the plan's 0 Hz |
| `psr_db` | The cap on a perturbation's power in each window, in dB over the clean signal's |
| `datatype` | A complex SigMF datatype, such as `cf32_le` |
| `seed` | Seeds every random choice |
| `device` | `cpu`, `cuda` or `cuda:N`; in the radio blocks, a SoapySDR device |
| `force` | Whether existing files may be replaced |
| `progress` | Called as `progress(done, total, remark)` |
"""


def signature(name: str, item: Any) -> str:
    """Without the types, whose spelling differs between releases of NumPy and torch."""
    found = inspect.signature(item.__init__ if inspect.isclass(item) and "__init__" in vars(item) else item)
    parameters = [each.replace(annotation=each.empty) for each in found.parameters.values() if each.name != "self"]
    text = re.sub(r"<function (\w+) at \w+>", r"\1", f"{name}{inspect.Signature(parameters)}")
    return textwrap.fill(
        re.sub(r"=([A-Z]\w+)\(.*?\)(?=, \w+=|, \*|\)$)", r"=\1(...)", text), 120, subsequent_indent="    "
    )


def entry(name: str, item: Any) -> Iterator[str]:
    if not (inspect.isclass(item) and issubclass(item, Exception)):
        yield signature(name, item)
    yield textwrap.indent(inspect.getdoc(item) or "", "    ")
    if inspect.isclass(item) and item.__base__ and item.__base__.__name__.endswith("Attack"):
        yield f"    The other parameters, and the call, are those of `{item.__base__.__name__}`."
    for part, member in vars(item).items() if inspect.isclass(item) else ():
        function = getattr(member, "__func__", member)
        if (part == "__call__" or part[0] != "_") and inspect.isfunction(function) and function.__doc__:
            yield "\n" + signature(f"{name}.{part}", getattr(item, part))
            yield textwrap.indent(inspect.cleandoc(function.__doc__), "    ")


def page() -> str:
    lines, seen = [INTRODUCTION], []
    inner = [name for name in gr_fhadv.__all__ if inspect.ismodule(getattr(gr_fhadv, name))]
    for package in (gr_fhadv, *(importlib.import_module(f"gr_fhadv.{name}") for name in inner)):
        lines.append(f"## `{package.__name__}`\n")
        for name in sorted(package.__all__, key=str.lower):
            item = getattr(package, name)
            if callable(item) and item not in seen:
                seen.append(item)
                lines += [f"### `{name}`\n\n```text", *entry(name, item), "```\n"]
    return "\n".join(lines)


if __name__ == "__main__":
    print(page(), end="")
