"""The over-the-air threat model: a channel lies between the attacker and the classifier."""
