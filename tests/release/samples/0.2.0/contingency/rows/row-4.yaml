format: 1
extends: ../normal/scenario.yaml
description: A.pump01 (is taken out), in normal running
events:
- at: 0 s
  do: take_out
  target: A.pump01
