"""A database as a knowledge graph: its keys and categories as facts, as they stood at a cutoff."""
