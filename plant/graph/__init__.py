"""What a plant is made of and how it is connected, as plain data."""
