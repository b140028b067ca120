"""Mistakes that give right answers on an emulator and wrong ones on hardware."""
