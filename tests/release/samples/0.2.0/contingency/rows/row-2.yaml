format: 1
extends: ../normal/scenario.yaml
description: A.pump01 (stops), in normal running
events:
- at: 60 s
  do: fail
  target: A.pump01
