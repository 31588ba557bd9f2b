"""Readers of MATLAB files, and the converters of the networks inside them."""
