"""Getting answers: a study, the pairs that it asks about, and its judges."""
