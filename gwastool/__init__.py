"""Multi-locus genome-wide association."""

__version__ = "0.2.0"
