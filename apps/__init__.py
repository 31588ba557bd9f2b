"""The console commands: each parses its options, calls `zoo` and prints."""
