"""Site and scenario files: reading, layering and validation."""
