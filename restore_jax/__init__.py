"""What both models share: image operations, inference, training, scoring and the command line."""

__version__ = "0.4.1"
