"""Scenarios, played in virtual time by the core that runs the server."""
