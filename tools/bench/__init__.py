"""Latency and speed, beside the peers that are installed."""
