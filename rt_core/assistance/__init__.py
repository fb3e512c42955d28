"""Assistance that follows a person's preferences: the posterior in the loop, and what its action drives."""
