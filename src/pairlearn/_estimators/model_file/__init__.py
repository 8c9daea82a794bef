"""A fit's result to bytes, and back. docs/files.md describes the format."""
