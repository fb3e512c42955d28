"""Building blocks for kernels that never allocate."""
