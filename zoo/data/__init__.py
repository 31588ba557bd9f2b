"""Data sets and single inputs, on NumPy and Pillow."""
