"""Measures of structure: of nodes, of pairs and of whole graphs. All but `tables` take plain matrices."""
