"""Packs operations into bundles and clauses."""
