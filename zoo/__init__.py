"""Classic MATLAB networks in Keras 3."""
