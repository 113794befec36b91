format: 1
extends: ../normal/scenario.yaml
description: A.pump01 (stops), in normal running
duration: 1800 s
events:
- at: 60 s
  do: fail
  target: A.pump01
