"""Runs the R600 family's programs."""
