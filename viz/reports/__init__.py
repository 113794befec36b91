"""The HTML reports of runs, studies and fits, and their plots."""
