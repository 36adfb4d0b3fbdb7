"""Models of populations: estimating ancestry, and drawing genotypes."""
