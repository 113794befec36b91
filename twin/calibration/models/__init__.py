"""The parts of a site that logs can drive. Each wires the plant's own equipment to points."""
