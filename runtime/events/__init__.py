"""Events and their listeners: envelopes, the ledger, the stream, and deliveries with retries."""
