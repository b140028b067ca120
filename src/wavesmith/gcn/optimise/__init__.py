"""This back end's passes on the lowered IR."""
