"""Tables in DuckDB, the inference of their schema, and the time rules."""
