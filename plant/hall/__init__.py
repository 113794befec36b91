"""What stands in the hall: racks, CDUs, aisles, and the places where they leak."""
