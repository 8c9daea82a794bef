"""Each judge's reliability and bias."""
