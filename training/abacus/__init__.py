"""Train ABACUS's counter and generator."""
