"""The form that every measurement takes."""

from typing import Any

Row = dict[str, Any]  # one line of results.csv, by column name
