"""From bytes to a table, one format a file."""
