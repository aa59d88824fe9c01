"""A picture to its classes: the neural networks, their runtimes and the shipped weights."""
