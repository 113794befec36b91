"""The closed loop in simulated time, from the files that describe it to its results."""
