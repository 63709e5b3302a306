"""The runtime on several machines. `nodes.Node` is the way in, and docs/cluster.md the map."""
