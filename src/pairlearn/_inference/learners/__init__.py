"""Each kind of model, tuned on held-out answers, and their blend."""
