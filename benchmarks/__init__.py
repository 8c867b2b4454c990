"""Measurements. Run each as a module from the repository: python -m benchmarks.peers --help."""
