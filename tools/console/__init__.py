"""The browser console: an operator's page and a participant's."""
