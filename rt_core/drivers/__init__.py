"""Where a tick's state comes from and its torque goes."""
