"""From a table to answers. Files and `from_frame` share this one reader."""
