"""The neural network's parts."""
