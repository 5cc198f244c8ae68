"""Training the generator of predicted attention."""
