"""Which pairs to ask about next, and what the answers give away."""
