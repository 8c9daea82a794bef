"""One command for each table in docs/benchmarks.md."""
