"""The linear mixed model, on any genotypes and any covariance."""
