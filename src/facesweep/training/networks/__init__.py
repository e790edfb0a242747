"""Training the networks that verify proposals."""
