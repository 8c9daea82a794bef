"""The layouts of a table of answers. Files and `from_frame` share this one reader."""
