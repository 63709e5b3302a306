"""A site as a deterministic state machine. `site.Site` is the way in."""
