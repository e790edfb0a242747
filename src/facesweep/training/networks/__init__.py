"""Training a cascade of networks."""
