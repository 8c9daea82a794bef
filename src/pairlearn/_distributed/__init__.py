"""Passes over a table on Dask's workers. Dask loads only when it is used."""
