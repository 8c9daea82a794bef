"""Files in and out: their formats, and the public readers."""
