"""SigMF metadata: tidying what others wrote, and our extension's keys."""

import json
import math
from functools import cache
from typing import Any

from gr_fhadv import __version__
from gr_fhadv.errors import FhadvError, require
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.stream import Burst

Fields = dict[str, Any]
EXTENSION = {"name": "fhadv", "version": "1.0.0", "optional": True}
RECORDER = f"gr-fhadv {__version__}"
START, COUNT = "core:sample_start", "core:sample_count"
TRUE_CLASS, PREDICTED_CLASS, ORIGIN = "fhadv:class", "fhadv:predicted_class", "fhadv:origin_frequency"
BREAK, SKIPPED, SIGNAL_POWER = "fhadv:break", "fhadv:attack_skipped", "fhadv:signal_power"
INCOMPLETE = "fhadv:incomplete"
EDGES = "core:freq_lower_edge", "core:freq_upper_edge"
MAX_RATE = 1e12  # the limit in SigMF's schema
_BURST_KEYS = {
    "power": SIGNAL_POWER,
    "sequence": "fhadv:sequence",
    "nonce": "fhadv:nonce",
    "condition": "fhadv:condition",
    "pattern": "fhadv:pattern",
}
_WHOLE = {START, COUNT, TRUE_CLASS, "fhadv:sequence", "fhadv:nonce", "fhadv:pattern"} | {
    f"core:{name}" for name in ("offset", "num_channels", "trailing_bytes", "header_bytes", "global_index")
}
_REAL = {ORIGIN, SIGNAL_POWER, "fhadv:snr_db"} | {
    f"core:{name}" for name in ("sample_rate", "frequency", "freq_lower_edge", "freq_upper_edge")
}
_TEXT = {f"core:{name}" for name in ("label", "comment", "generator", "uuid")} | {"fhadv:condition"}


def _number(key: str, value: Any) -> int | float:
    try:
        number = value if type(value) in (int, float) else float(str(value))
        valid = math.isfinite(number) and (key in _REAL or (0 <= number < 2**63 and number == int(number)))
    except (ValueError, OverflowError):
        valid = False
    kind = "a finite number" if key in _REAL else "a whole number from 0 up"
    require(valid, f"{key} is {str(value)[:40]!r}, which is not {kind}; correct it in the metadata")
    return number if key in _REAL else int(number)


def tidy_fields(fields: Any, place: str) -> Fields:
    """A copy of the global object, a capture or an annotation, with numbers as numbers and no empty core fields."""
    if not isinstance(fields, dict):
        raise FhadvError(f"{place} must be a JSON object")
    tidy: Fields = {}
    for key, value in fields.items():
        if key in _WHOLE or key in _REAL:
            if value not in (None, ""):
                tidy[key] = _number(key, value)
        elif value is not None or not key.startswith("core:"):
            tidy[key] = str(value) if key in _TEXT else value
    return tidy


def tidy(metadata: Fields) -> Fields:
    """A copy with the harmless breaches of the specification mended: missing lists, order, number forms."""
    result: Fields = {"global": tidy_fields(metadata.get("global"), "the metadata's 'global'")}
    extensions = result["global"].get("core:extensions")
    for extension in extensions if isinstance(extensions, list) else []:
        if isinstance(extension, dict) and extension.get("name") == EXTENSION["name"]:
            version = str(extension.get("version", "1"))
            require(version.split(".")[0] in ("0", "1"), f"its fhadv extension is {version}; upgrade gr-fhadv")
    for section in ("captures", "annotations"):
        entries = metadata.get(section) or []
        require(isinstance(entries, list), f"the metadata's '{section}' must be a list")
        entries = [tidy_fields(entry, f"each of the {section}") for entry in entries]
        unplaced = [entry for entry in entries if START not in entry]
        require(
            section == "annotations" or not unplaced or len(entries) == 1,
            f"one of several captures has no {START}; add it to the metadata",
        )
        for entry in unplaced:
            entry[START] = result["global"].get("core:offset", 0)
        result[section] = sorted(entries, key=lambda entry: entry[START])
    return result


@cache
def _validator() -> Any:
    from jsonschema.validators import validator_for
    from sigmf.schema import get_schema

    return validator_for(get_schema())(get_schema())


def serialise(metadata: Fields) -> str:
    """JSON that passes sigmf's validator. A core field that would fail moves under "fhadv:invalid"."""
    import sigmf

    fields = dict(metadata["global"], **{"core:version": sigmf.__specification__})
    captures = [dict(capture) for capture in metadata["captures"]]
    annotations = sorted(metadata["annotations"], key=lambda entry: entry[START])
    head = {"global": fields, "captures": captures, "annotations": []}
    for section, *place in [list(error.absolute_path) for error in _validator().iter_errors(head)]:
        owner, key = (fields, place[0]) if section == "global" else (captures[place[0]], place[1])
        if key in owner:
            owner["fhadv:invalid"] = {**owner.get("fhadv:invalid", {}), key: owner.pop(key)}
            if key == "core:datetime" and owner.get(START):
                owner[BREAK] = True  # an unreadable time counts as a gap
    declared = {extension["name"]: extension for extension in fields.get("core:extensions", [])}
    keys = set[str]().union(fields, *captures, *annotations)
    for namespace in sorted({key.partition(":")[0] for key in keys if ":" in key} - {"core"}):
        declared.setdefault(namespace, {"name": namespace, "version": "0.0.0", "optional": True})
    fields["core:extensions"] = list((declared | {"fhadv": EXTENSION}).values())
    return as_text({"global": fields, "captures": captures, "annotations": annotations})


def as_text(metadata: Fields) -> str:
    """JSON with one capture or annotation a line, which is both quick to write and easy to read."""

    def section(value: Any) -> str:
        if isinstance(value, list):
            return "[" + ",".join(f"\n    {json.dumps(entry)}" for entry in value) + "\n  ]"
        return json.dumps(value, indent=2).replace("\n", "\n  ")

    return "{\n" + ",\n".join(f"  {json.dumps(name)}: {section(value)}" for name, value in metadata.items()) + "\n}\n"


def band_edges(plan: HopPlan | None, label: int | None, origin_frequency: float) -> Fields:
    """Viewers draw an annotation as a box only if it has both edges."""
    if plan is None or label is None or label >= len(plan.classes):
        return {}
    lower, upper = plan.classes[label].band
    return {"core:freq_lower_edge": origin_frequency + lower, "core:freq_upper_edge": origin_frequency + upper}


def box_edges(plan: HopPlan | None, label: int | None, frequency: float, origin: float | None, rate: float) -> Fields:
    """The class's band if it is known where that lies, and otherwise the capture's whole width. All in Hz."""
    band = {} if origin is None else band_edges(plan, label, frequency + origin)
    return band or dict(zip(EDGES, (frequency - rate / 2, frequency + rate / 2), strict=True))


def burst_annotation(burst: Burst, plan: HopPlan, origin_frequency: float = 0.0) -> Fields:
    known = {key: getattr(burst, name) for name, key in _BURST_KEYS.items() if getattr(burst, name) is not None}
    return {
        START: burst.start,
        COUNT: burst.count,
        "core:label": plan.labels[burst.label] if burst.label < len(plan.labels) else f"class {burst.label}",
        **band_edges(plan, burst.label, origin_frequency),
        TRUE_CLASS: burst.label,
        **known,
    }


def annotated_burst(annotation: Fields, start: int, count: int) -> Burst:
    known = {name: annotation.get(key) for name, key in _BURST_KEYS.items()}
    return Burst(start, count, annotation[TRUE_CLASS], **known)


def verdict_annotation(verdict: Fields, model: str, name: str, edges: Fields) -> Fields:
    """`verdict` has the fields of `classify --json`; `name` is its class's."""
    label, reason = verdict["label"], verdict.get("reason") or "no signal"
    text = reason if label is None else f"predicted: {name} ({verdict['probabilities'][label]:.0%})"
    return {
        START: verdict["sample_start"],
        COUNT: verdict["sample_count"],
        "core:label": text,
        "core:generator": RECORDER,
        **edges,
        PREDICTED_CLASS: label,
        "fhadv:probabilities": [round(share, 6) for share in verdict["probabilities"]],
        "fhadv:model": model,
        **({"fhadv:reason": reason} if label is None else {}),
    }
