"""Tells people of alarms, wherever Apprise can reach them."""
