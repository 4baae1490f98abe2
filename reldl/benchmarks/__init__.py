"""RelBench's tasks and scoring."""
