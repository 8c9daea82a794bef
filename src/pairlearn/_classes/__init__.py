"""From similarities to classes."""
