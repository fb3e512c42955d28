"""The core process: the loop, and the threads that serve and record it."""
