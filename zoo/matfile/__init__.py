"""MATLAB's `.mat` files as plain Python values."""
