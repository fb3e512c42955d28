"""From measured state to safe torque."""
