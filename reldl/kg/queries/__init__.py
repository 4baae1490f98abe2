"""Logical queries over a knowledge graph: paths, intersections and unions."""
