"""Any plant: its description, the graph that is built from that, and its sizes."""
