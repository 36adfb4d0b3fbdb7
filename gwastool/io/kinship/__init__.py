"""Readers of kinships."""
