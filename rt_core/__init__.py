"""Everything that runs inside a tick, the loop around it, and the preparation of its inputs."""
