"""The form that every measurement takes."""

from typing import Any

Row = dict[str, Any]  # one line of results.csv, by column name
NO_ATTACK = "none"  # a row's `attack`, for clean signals
ALL = "all"  # its `snr_db` or `class`, if it pools them
