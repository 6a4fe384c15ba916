"""`python -m benchmarks [attacks] [blocks] [chain] [commands] [receiver]`. It needs an idle machine."""

import os
import subprocess
import sys

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

GROUPS = ("attacks", "blocks", "chain", "commands", "receiver")

for group in sys.argv[1:] or GROUPS:
    if group not in GROUPS:
        sys.exit(f"choose from {', '.join(GROUPS)}")
    print(f"\n{group}", flush=True)
    # A process of its own, since a child's peak memory starts from its parent's.
    subprocess.run([sys.executable, "-c", f"from benchmarks.{group} import main; main()"], check=True)
