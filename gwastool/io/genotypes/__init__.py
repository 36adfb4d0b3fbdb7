"""Readers and writers of genotypes. `formats` picks the reader."""
