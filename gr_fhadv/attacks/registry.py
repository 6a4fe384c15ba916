"""Every method and option by name. Commands, blocks and sweeps read this table, which needs no torch."""

from collections.abc import Callable, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from gr_fhadv.errors import require
from gr_fhadv.user_code import source_file

DIGITAL, AIR = "digital", "over the air"  # the threat models
DEFAULT_PSR_DB = -10.0  # the least at which the 1000 hop/s classes fall reliably
OVER_AIR_PEAK = 1.4  # largest perturbation amplitude over the signal's RMS; sets a radio's headroom
CONTROLS = ("noise", "decoy")

MethodName = str | Callable[..., Any]  # a name below, "file.py:name", or a user's function itself


class Option(NamedTuple):
    """kind: a type, or the words to choose from. unset: a value that, like None, stands for the default."""

    kind: type | tuple[str, ...]
    help: str
    threats: tuple[str, ...] = (DIGITAL, AIR)
    unset: Any = None


OPTIONS = {
    "steps": Option(int, "The most steps for each window."),
    "step": Option(float, "One step's change to an I or Q value, over the window's RMS.", (DIGITAL,)),
    "epsilon": Option(float, "The largest change to an I or Q value, over the window's RMS.", (DIGITAL,)),
    "margin": Option(float, "The lead in logits that the wrong class must reach.", (DIGITAL,), 0),
    "decay": Option(float, "The weight of earlier gradients in the momentum."),
    "fraction": Option(float, "The share of the features that one step moves."),
    "price": Option(float, "From 0 to 1: how much a feature's power counts against its saliency.", (DIGITAL,)),
    "preset": Option(("default", "spectral", "refreshed", "paper"), "spectral is the fastest.", (DIGITAL,), "default"),
    "trim": Option(int, "Steps after a win that look for one with less power.", (DIGITAL,)),
    "queries": Option(int, "The most time-frequency atoms that the search by queries tries on a window.", (DIGITAL,)),
    "prepared": Option(Path, "A file from `fhadv prepare`.", (AIR,), ""),
    "generator": Option(Path, "A file from `fhadv train --generator`.", (AIR,), ""),
}


class Method(NamedTuple):
    """home: "module:name" under `attacks.methods`. A method with the digital threat model is an `Attack` class;
    any other is a function of (model, plan, seed, **options) that returns a `Shaper`.
    """

    home: str
    threats: tuple[str, ...]
    options: tuple[str, ...] = ()

    def load(self) -> Any:
        return resolve_name(f"gr_fhadv.attacks.methods.{self.home}")


_ITERATIVE = ("steps", "step", "epsilon", "margin")
METHODS = {
    "fgsm": Method("gradient:FGSM", (DIGITAL, AIR), ("step", "epsilon", "margin")),
    "i-fgsm": Method("gradient:IFGSM", (DIGITAL, AIR), _ITERATIVE),
    "mi-fgsm": Method("gradient:MIFGSM", (DIGITAL, AIR), (*_ITERATIVE, "decay")),
    "pgd": Method("gradient:PGD", (DIGITAL, AIR), _ITERATIVE),
    "l2-pgd": Method("l2_pgd:L2PGD", (DIGITAL, AIR), _ITERATIVE),
    "nt-jsma": Method("nt_jsma:NTJSMA", (DIGITAL,), ("steps", "step", "margin")),
    "bpnt-jsma": Method("bpnt_jsma:BPNTJSMA", (DIGITAL, AIR), (*_ITERATIVE, "preset", "trim", "fraction", "price")),
    "strongest": Method("strongest:Strongest", (DIGITAL,), ("steps", "epsilon", "margin", "queries")),
    "prepared": Method("prepared:open_prepared", (AIR,), ("prepared", "generator")),
    "generator": Method("generator:open_generator", (AIR,), ("generator",)),
    "noise": Method("controls:InBandNoise", (AIR,)),
    "decoy": Method("controls:DecoyHopper", (AIR,)),
}
USERS_METHOD = Method("users:UsersAttack", (DIGITAL,))


def name_of(method: MethodName) -> str:
    """What results and metadata call a method."""
    if file := source_file(method):
        return f"{file.name}:{str(method).rpartition(':')[2]}"
    return method if isinstance(method, str) else getattr(method, "__name__", type(method).__name__)


def find_method(method: MethodName) -> Method:
    if callable(method) or source_file(method):
        return USERS_METHOD
    require(method in METHODS, f"unknown method '{method}'; choose from {', '.join(METHODS)}, or give file.py:name")
    return METHODS[method]


def given_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are set; an error for a name that no method knows."""
    for name in options:
        require(name in OPTIONS, f"no method has the option '{name}'; there are {', '.join(OPTIONS)}")
    return {name: value for name, value in options.items() if value is not None and value != OPTIONS[name].unset}


def takes(method: MethodName, option: str, threat: str) -> bool:
    return option in find_method(method).options and threat in OPTIONS[option].threats


def checked_options(method: MethodName, threat: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are set; an error if the method lacks this threat model, or would not use one of them."""
    entry, name, given = find_method(method), name_of(method), given_options(options)
    able = ", ".join(other for other in METHODS if threat in METHODS[other].threats)
    require(threat in entry.threats, f"{name} is {entry.threats[0]} only; the methods that are {threat} are {able}")
    for option in given:
        users = ", ".join(other for other in METHODS if option in METHODS[other].options)
        require(option in entry.options, f"{name} takes no {option}, which is an option of {users}")
        require(takes(method, option, threat), f"an attack that is {threat} takes no {option}; leave out --{option}")
    return given
