"""Compare counts with labels."""
