"""Recordings: every tick, command and event of a run, in one MCAP file."""
