"""How well scores predict answers or the truth, and the naming of classes."""
