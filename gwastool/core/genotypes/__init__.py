"""Genotypes in memory. `interface` says what a store can do, and `stores` picks the kind."""
