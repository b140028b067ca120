"""Turns decoded instructions into actions on batches of waves."""
