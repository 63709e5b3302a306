"""Signed posts to users' endpoints, which may be slow, broken, or aimed at our own network."""
