"""Robots outside the core process: connecting, taking control, recovering and letting go."""
