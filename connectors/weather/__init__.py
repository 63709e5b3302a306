"""Weather from a provider, in our fields and units. It is asked only about cells' centres."""
