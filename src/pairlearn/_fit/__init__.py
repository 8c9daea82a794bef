"""The default fit's stages, and the result that every fit leaves."""
