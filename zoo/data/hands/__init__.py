"""All that the data side knows about hands: their sides, and how to draw them."""
