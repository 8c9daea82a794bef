"""From the columns of a table to a matrix, one kind of column a file."""
