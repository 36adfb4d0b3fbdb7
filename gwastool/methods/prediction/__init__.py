"""Genomic prediction: fitting on some samples, and carrying the fit to others."""
