"""What models read: encoded columns, as known at each cutoff."""
