"""The real firmware image in simavr, with simulated devices on its pins."""
