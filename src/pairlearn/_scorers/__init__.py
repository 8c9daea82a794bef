"""Functions from features to scores, and the solvers that fit them to any loss."""
