"""The description of a database: keys, times and column types, and its YAML file."""
