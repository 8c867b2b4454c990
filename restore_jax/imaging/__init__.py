"""Differentiable image operations. Images are NHWC floats from 0 to 1 unless a type says else."""
