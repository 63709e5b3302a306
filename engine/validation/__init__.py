"""From bytes to a checked plan for a site, or to every fault with its place."""
