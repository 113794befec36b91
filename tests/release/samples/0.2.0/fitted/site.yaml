# Written by twin calibrate. report.html says how well each value is known.
format: 1
extends: ../site.yaml
