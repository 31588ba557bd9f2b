"""Telling palms apart by the lines and veins of their regions."""
