"""Output files that are complete or absent, and never replace what is not theirs."""
