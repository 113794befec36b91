format: 1
extends: outage
description: No generator starts, so the chillers wait for the utility and the UPSs run out
teaches: >-
  Without generators the batteries give out long before the tanks. When power returns, the racks
  are back at full load before the chillers have ramped up.
expects: fails
events:
  - {at: 0 s, do: fail, target: "*.generator*"}
