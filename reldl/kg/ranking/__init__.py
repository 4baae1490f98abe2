"""Knowledge-graph models for ranking tasks."""
