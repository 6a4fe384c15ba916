"""Combining a recording's metadata with what the user says about it."""

import logging

from gr_fhadv.errors import FhadvError, plain, require
from gr_fhadv.recording.containers import RAW, SIGMF, Stored
from gr_fhadv.recording.datatypes import PCM_24, Datatype
from gr_fhadv.recording.metadata import MAX_RATE, Fields, tidy


def warn(text: str) -> None:
    """Goes to standard error, unless the program has set up logging."""
    logging.getLogger("gr_fhadv").warning("Warning: %s", plain(text))


def usable_metadata(stored: Stored, rate: float | None, datatype: str | None) -> tuple[Fields, str]:
    """The tidied metadata, and what is malformed in it. Given both `rate` and `datatype`, that part is left out."""
    fields, problem = stored.metadata.get("global"), stored.problem
    overridden = [key for key, given in (("core:sample_rate", rate), ("core:datatype", datatype)) if given]
    fields = {key: fields[key] for key in fields if key not in overridden} if isinstance(fields, dict) else fields
    attempts = {
        "": stored.metadata | {"global": fields},
        "its annotations": {"global": fields, "captures": stored.metadata.get("captures")},
        "its captures and annotations": {"global": fields},
    }
    metadata, left_out = tidy({"global": {}}), "any metadata"
    for without, attempt in attempts.items():
        try:
            metadata, left_out = tidy(attempt), without
            break
        except FhadvError as error:
            problem = problem or str(error)
    if problem:
        require(rate and datatype, f"{problem}; or give --rate and --datatype to read the samples without it")
        warn(f"{stored.name}: {problem}. Reading it without {left_out}")
    return metadata, problem


def chosen_datatype(stored: Stored, fields: Fields, given: str | None) -> Datatype:
    if given:
        datatype = Datatype.parse(given)
        if stored.format not in (SIGMF, RAW):  # a header is the writer's own word, unlike a name or edited metadata
            stated = stored.metadata["global"]["core:datatype"]
            require(stated[1:] == datatype.name[1:], f"its {stored.format} header says {stated}; leave out --datatype")
        return datatype
    require(
        "core:datatype" in fields or stored.format != RAW,
        "it has no SigMF metadata; for raw IQ give --datatype (such as cf32_le or ci16_le) and --rate",
    )
    require("core:datatype" in fields, "it has no core:datatype; give --datatype")
    return PCM_24 if fields["core:datatype"] == PCM_24.name else Datatype.parse(fields["core:datatype"], strict=True)


def chosen_rate(stored: Stored, fields: Fields, given: float | None, datatype: Datatype) -> float:
    rate = float(fields.get("core:sample_rate", 0) if given is None else given)
    if given is None and stored.format == RAW:
        require(rate, f"raw IQ does not state its sample rate; give --rate (and --datatype if not {datatype.name})")
    missing = "it has no core:sample_rate above 0" if stored.format == SIGMF else "it does not state its sample rate"
    require(rate > 0 or given is not None, f"{missing}; give --rate")
    require(1e-3 <= rate <= MAX_RATE, f"{rate:g} samples a second is not from 0.001 to {MAX_RATE:g}; see --rate")
    return rate
