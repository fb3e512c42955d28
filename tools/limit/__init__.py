"""LIMIT on a rig and at the command line."""
