"""`python -m benchmarks [GROUP ...]`, where a group is a module here that has a `main`. It needs an idle machine."""

import os
import subprocess
import sys
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

FILES = sorted(Path(__file__).parent.glob("[a-z]*.py"))
GROUPS = [file.stem for file in FILES if "\ndef main(" in file.read_text()]
LONG = ("soak", "zoo", "zoo_air")  # run only when named

for group in sys.argv[1:] or [group for group in GROUPS if group not in LONG]:
    if group not in GROUPS:
        sys.exit(f"choose from {', '.join(GROUPS)}")
    print(f"\n{group}", flush=True)
    # A process of its own, since a child's peak memory starts from its parent's.
    subprocess.run([sys.executable, "-c", f"from benchmarks.{group} import main; main()"], check=True)
