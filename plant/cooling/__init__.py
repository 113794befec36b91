"""The water side: chillers, towers, tanks, pumps, pipes and valves."""
