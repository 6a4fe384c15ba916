#!/bin/sh
# Remakes the examples: one burst that says "hello", as a 4 MS/s radio would store it, without and with an attack.
set -e
cd "$(dirname "$0")"
printf hello | fhadv generate clean --class 0 --payload - --snr 20 --rate 4e6 --origin -1.6e6 --datatype ci8 --force
fhadv attack clean attacked --over-air --out-datatype ci8 --force
