"""Gateways: their keys, their heartbeats, and the public directory."""
