"""The standard plant that a site file describes: its keys, graph, sizes and steady state."""
