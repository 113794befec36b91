format: 1
extends: ../scenario/scenario.yaml
description: A.pump01 (stops), during the outage
events:
- at: 120 s
  do: fail
  target: A.pump01
