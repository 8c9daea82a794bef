"""A fit's result to bytes, and back. docs/reference/formats.md describes the format."""
