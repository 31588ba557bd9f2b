"""Symmetric positive definite (SPD) matrices, and the recordings that they come from."""
