"""The scikit-learn face of the library, one class a file."""
