"""Fetching the weather for every site: `plan` decides what and when, and `fetcher` does it."""
