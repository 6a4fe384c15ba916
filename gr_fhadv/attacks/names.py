from gr_fhadv.attacks import registry
from gr_fhadv.attacks.registry import CONTROLS, DEFAULT_PSR_DB, OVER_AIR_PEAK

METHODS = tuple(registry.METHODS)
__all__ = ["CONTROLS", "DEFAULT_PSR_DB", "METHODS", "OVER_AIR_PEAK"]
