"""Machine IR, and the passes that tidy it before scheduling."""
