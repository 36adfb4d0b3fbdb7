"""Regressions and screens that select SNPs."""
