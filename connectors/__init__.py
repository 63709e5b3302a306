"""The outside world. A connector never sees the store."""
