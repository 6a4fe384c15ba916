"""`python -m benchmarks [attacks] [blocks] [chain] [commands] [receiver]`. It needs an idle machine."""

import os
import sys
from importlib import import_module

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

GROUPS = ("attacks", "blocks", "chain", "commands", "receiver")

for group in sys.argv[1:] or GROUPS:
    if group not in GROUPS:
        sys.exit(f"choose from {', '.join(GROUPS)}")
    print(f"\n{group}", flush=True)
    import_module(f"benchmarks.{group}").main()
