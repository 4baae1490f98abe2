"""Layers of message passing, one a file. `designs.py` names the networks that are made of them."""
