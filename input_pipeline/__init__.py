"""Paired training data. Only `stream` and `builders` import TensorFlow."""
