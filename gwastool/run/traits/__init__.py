"""Spreads traits over threads, shards or Dask, and keeps the finished ones."""
