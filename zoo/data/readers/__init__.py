"""One reader for each way that people keep a data set."""
