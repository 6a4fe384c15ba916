"""What the blocks share: scheduling, tags, addresses and the radios' settings."""
