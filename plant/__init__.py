"""What is there and how it behaves: equipment, fluids, hydraulics and the point table."""
