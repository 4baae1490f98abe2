"""Vectors for nodes and for whole graphs. All but `tables` take plain matrices."""
