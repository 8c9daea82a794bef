"""A command's items, pairs, target and labels, in files of any size."""
