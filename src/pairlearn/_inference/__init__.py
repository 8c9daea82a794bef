"""Cross-fitting, calibration, the split of the noise, the link and the naming of classes."""
