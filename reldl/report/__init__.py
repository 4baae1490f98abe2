"""One HTML file about a model, for a reader who will not run it."""
