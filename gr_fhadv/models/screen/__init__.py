"""The screening of a window for a model with a hop plan: interference is dealt with, and the hops are measured."""
