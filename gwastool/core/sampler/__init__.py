"""Averages over multi-locus mixed models, by Gibbs sampling. `model` states what is sampled."""
