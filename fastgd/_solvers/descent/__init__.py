"""Fixed-step descent, with the iterates of the tutorial code."""
