"""Measure compile time, code and cycles."""
