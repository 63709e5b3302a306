"""The database: its tables, and what is written to and loaded from them."""
