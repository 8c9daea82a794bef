"""Empty. It goes with its line among the layers in pyproject.toml."""
