"""Models for ranking tasks. A new one is a file here, and a line in `registry.py`."""
