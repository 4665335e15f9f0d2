"""Halide generators for neural networks: what the operators compute, and apart from that how."""
