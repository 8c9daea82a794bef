"""Bytes to a table and back: CSV, xlsx, Parquet and JSON."""
