"""Tables with a row for each sample: traits, covariates and lists. `layout` decides how one is read."""
