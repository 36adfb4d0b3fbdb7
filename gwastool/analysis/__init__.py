"""Analyses many traits of a cohort, and lays out the results as tables. No files."""
