"""From state and hidden information to light, sound, pressure and vibration."""
