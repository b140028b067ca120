"""Spilling and register allocation."""
