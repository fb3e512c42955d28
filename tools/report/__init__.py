"""A study's tables, statistics and figures. See docs/studies.md."""
