"""From the tables that users give to plans that the loop can play."""
