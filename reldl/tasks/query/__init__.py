"""The query language, as passes: `parse` to syntax, `resolve` to a plan, `compile` to SQL. `task` runs it."""
