"""What a few true labels add to the answers."""
