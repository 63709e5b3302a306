"""The pure core: it is handed the time, and does no I/O."""
