"""A covariance for many samples, which needs only products with the genotypes. See `covariance`."""
