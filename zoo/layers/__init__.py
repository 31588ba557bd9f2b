"""Custom layers."""
