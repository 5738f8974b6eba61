"""What a fitted model says of itself."""
