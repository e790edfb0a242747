"""Each kind of model: its arrays and its scoring kernel."""
