# Written by twin calibrate. report.html says how well each value is known.
format: 1
extends: ../site.yaml
chillers:
  restart_delay: 600 s
