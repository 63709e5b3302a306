"""Conditions, expressions and messages, compiled for rule-engine; and the key index."""
