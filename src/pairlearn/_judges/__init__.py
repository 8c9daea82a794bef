"""How judges answer: the paired regression, its errors, and how the judges differ."""
