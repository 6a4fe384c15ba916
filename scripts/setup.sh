#!/usr/bin/env bash
# Builds a virtual environment that sees GNU Radio. Usage: [PYTHON=...] [OLDEST=1] setup.sh VENV
# OLDEST installs the lowest release of each dependency that pyproject.toml admits.
set -euo pipefail
venv=$1
. "$(dirname "$0")/apt.sh"

require_recent() {
    "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' && return
    echo "setup: gr-fhadv needs Python 3.11 or later, but GNU Radio here runs on $("$1" -V) ($1);" \
        "use conda-forge's GNU Radio (see README.md)" >&2
    exit 1
}

python=
for candidate in ${PYTHON:+"$PYTHON"} ${CONDA_PREFIX:+"$CONDA_PREFIX/bin/python"} python3 /usr/bin/python3; do
    # A venv cannot be built on another's packages, so take the interpreter behind an active one.
    base=$("$candidate" -c 'import sys; print(sys._base_executable)' 2>/dev/null) || continue
    if "$base" -c 'from gnuradio import gr' 2>/dev/null; then
        python=$base
        break
    fi
done
if [ -z "$python" ]; then
    [ ! -x /usr/bin/python3 ] || require_recent /usr/bin/python3
    apt_install gnuradio gir1.2-gtk-3.0 python3-venv  # Companion needs the GTK bindings
    python=/usr/bin/python3
fi
require_recent "$python"
"$python" -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
echo "setup: using GNU Radio $("$python" -c 'from gnuradio import gr; print(gr.version())') through $python"

"$python" -m venv --system-site-packages "$venv"
# GNU Radio imports only under the major version of NumPy that it was built with.
numpy=$("$python" -s -c 'import numpy; print("numpy==" + numpy.__version__.split(".")[0] + ".*")')
if [ -n "${OLDEST:-}" ]; then
    "$python" -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' |
        sed 's/>=/==/' > "$venv/constraints.txt"
elif "$python" -c 'import torch' 2>/dev/null; then
    grep -v '^torch' constraints.txt > "$venv/constraints.txt"  # keep the torch that is already there
else
    cp constraints.txt "$venv/constraints.txt"
fi
echo "$numpy" >> "$venv/constraints.txt"
echo "setup: installing into $venv: gr-fhadv (editable), torch, $numpy, its other dependencies and the test tools"
"$venv/bin/python" -m pip install --quiet --constraint "$venv/constraints.txt" --editable '.[test]'
"$venv/bin/python" -c 'from gnuradio import gr; import torch'
