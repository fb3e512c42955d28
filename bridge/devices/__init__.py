"""The device process: from the loop's outputs to boards and speakers."""
