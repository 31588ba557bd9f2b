"""The networks on SPD matrices, and how they are trained."""
