"""One file for each way of finding a perturbation; `attacks.registry` lists them."""
