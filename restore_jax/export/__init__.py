"""Writing a model for other runtimes: 8-bit image in, 8-bit image out."""
