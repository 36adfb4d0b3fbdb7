"""Dosages and polyploid calls, in a byte or two each."""
