"""Speed against peers and against real time, and the soak test."""
