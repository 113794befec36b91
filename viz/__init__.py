"""Pictures of a run: plots, the floor plan and the report."""
