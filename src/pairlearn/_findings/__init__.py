"""Estimates about a population, with valid errors."""
