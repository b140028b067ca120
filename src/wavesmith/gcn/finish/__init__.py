"""The last stage, on hardware instructions: memory model, waits, hazards, issue hints and encoding."""
