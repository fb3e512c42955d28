"""`nudgelab doctor` and `nudgelab conform`: checks of the PC, the devices and the robot."""
