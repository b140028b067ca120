"""Make what the project ships or generates."""
