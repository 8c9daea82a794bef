"""The papers' risks and their search for a penalty."""
