"""LIMIT: Learning Interfaces to Maximize Information Transfer."""
