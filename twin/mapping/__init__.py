"""Point maps: which of a building's points, or of a log's columns, is which of ours."""
