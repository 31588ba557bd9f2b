"""What is done with a trained model: save, load, predict, evaluate, export."""
