"""From features to a score: losses, bases, learners, cross-fitting and the blend."""
