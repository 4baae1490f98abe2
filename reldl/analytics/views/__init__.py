"""From the tables of a database to one plain graph."""
