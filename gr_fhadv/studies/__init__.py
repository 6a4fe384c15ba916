"""Whole studies in one call each: what `fhadv evaluate`, `train` and `reproduce` do."""
