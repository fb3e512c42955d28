"""Running a user study from its file. See docs/studies.md."""
