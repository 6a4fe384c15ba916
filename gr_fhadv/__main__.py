"""`python -m gr_fhadv`, which is how torchrun starts the commands."""

from gr_fhadv.cli import main

main()
