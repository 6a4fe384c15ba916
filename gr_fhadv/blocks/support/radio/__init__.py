"""What the radio blocks share: tuning, the device behind gr-soapy, and the two ends of its stream."""
