"""Learning on a graph view: labels of nodes and of whole graphs, and missing links."""
