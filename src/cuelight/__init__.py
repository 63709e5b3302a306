"""cuelight, a scene automation server."""

__version__ = "0.1.0"
