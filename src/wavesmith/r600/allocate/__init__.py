"""Coalescing, spilling and register allocation."""
