"""The REST API. It reaches everything through the runtime."""
