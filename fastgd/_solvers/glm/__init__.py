"""Generalised linear models: the minimum of a smooth loss plus a penalty."""
