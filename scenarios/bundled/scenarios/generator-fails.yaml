format: 1
extends: outage
description: No generator starts, so the chillers wait for the utility and the UPSs run out
events:
  - {at: 0 s, do: fail, target: "*.generator*"}
