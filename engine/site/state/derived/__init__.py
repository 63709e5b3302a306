"""Values that follow from those of devices: means over time, and counts and totals over tags."""
