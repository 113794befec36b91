"""The field protocols, and where each point is on them."""
