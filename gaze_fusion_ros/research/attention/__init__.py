"""Training the generators of predicted attention, and comparing maps of attention."""
