"""What all models share, and what they learn from."""
