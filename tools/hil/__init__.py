"""Hardware-in-the-loop checks, the same on a real board and on an emulated one."""
