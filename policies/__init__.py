"""The learning methods. They work on plain arrays and touch no hardware."""
