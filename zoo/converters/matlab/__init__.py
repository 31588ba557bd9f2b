"""The networks of DeepLearnToolbox and MatConvNet, as Keras models."""
