"""Drive a site from logs, compare it with them, and fit its parameters to them."""
