"""The digital threat model: the attacker changes the very samples that the classifier reads."""
