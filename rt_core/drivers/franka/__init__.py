"""What is particular to Franka's arms: their protocol, errors and set-up."""
