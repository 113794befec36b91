"""The way in and out of a running plant: the point list, the point table and the sensors."""
