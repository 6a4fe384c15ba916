"""BPNT-JSMA made ahead for recurring hop patterns, and looked up as each burst is sent."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gr_fhadv.attacks.air.pattern_set import PreparedSet
from gr_fhadv.attacks.methods.generator import Generator, load_generator
from gr_fhadv.errors import FhadvError, require
from gr_fhadv.models.base import Model
from gr_fhadv.models.store import WEIGHTS
from gr_fhadv.waveform.choice import choose_plan
from gr_fhadv.waveform.plan import HopPlan


class Prepared(NamedTuple):
    """A set, and the generator that takes the bursts that it does not cover."""

    patterns: PreparedSet
    fallback: Generator | None


def _shipped(model: Model) -> Path:
    return WEIGHTS / f"prepared-{model.name}.safetensors"


def ships_for(model: Model) -> bool:
    """Whether a set ships for this very model, with the default key."""
    return _shipped(model).is_file() and PreparedSet.load(_shipped(model)).model_hash == model.fingerprint()


def load_prepared(model: Model, plan: HopPlan, source: PreparedSet | str | Path | None = None) -> PreparedSet:
    """The set in `source`, or else the shipped one; it must have been made against this very model."""
    remedy = "make one with `fhadv prepare FILE --model MODEL` and give it as --prepared FILE"
    if isinstance(source, PreparedSet):
        found, name = source, "the prepared set"
    else:
        file = Path(source or _shipped(model))
        require(source or file.is_file(), f"no prepared set ships for model {model.name}; {remedy}")
        found, name = PreparedSet.load(file), f"prepared set {file.name}"
    require(found.model_hash == model.fingerprint(), f"{name} was made for another model than {model.name}; {remedy}")
    choose_plan(plan, (name, found.plan))
    return found


def open_prepared(
    model: Model,
    plan: HopPlan,
    seed: int,
    prepared: PreparedSet | str | Path | None = None,
    generator: str | Path | None = None,
) -> Prepared:
    patterns = load_prepared(model, plan, prepared)
    with suppress(*(() if generator else (FhadvError,))):  # none need ship for this model
        return Prepared(patterns, load_generator(model, plan, generator))
    return Prepared(patterns, None)
