"""Measuring the hops in any capture, with no hop plan and no model. It needs no torch."""
