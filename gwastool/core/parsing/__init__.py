"""Kernels that turn the text of genotype files into codes."""
