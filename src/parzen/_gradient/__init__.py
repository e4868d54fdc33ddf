"""Learns a Parzen kernel by the gradient of its leave-one-out score. `search` is the way in."""
