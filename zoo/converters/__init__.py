"""Networks from other tools in, and exports for other runtimes out."""
