#!/usr/bin/env bash
# The tests build a software radio, which needs a C++ compiler and SoapySDR's headers.
set -euo pipefail
. "$(dirname "$0")/apt.sh"

header='#include <SoapySDR/Version.h>'
if ! command -v SoapySDRUtil >/dev/null ||
    ! "${CXX:-c++}" ${CONDA_PREFIX:+-I"$CONDA_PREFIX/include"} -E -x c++ - <<<"$header" >/dev/null 2>&1; then
    apt_install g++ libsoapysdr-dev soapysdr-tools
fi
