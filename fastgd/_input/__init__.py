"""User data in, checked data out: arrays, frames, labels and parameters."""
