format: 1
extends: ../scenario/scenario.yaml
description: A.pump01 (is taken out), during the outage
events:
- at: 0 s
  do: take_out
  target: A.pump01
