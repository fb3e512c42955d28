"""The microcontroller's C sources and built images, and the descriptions that C and Python share."""
