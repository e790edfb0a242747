"""What the methods measure in a window."""
