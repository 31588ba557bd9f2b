"""Faster forms of common layers, for training on one CPU."""
