format: 1
description: One distribution pump of four stops
teaches: >-
  With a spare pump already running, the pressure dips for seconds and the racks hardly notice,
  because their valves hold the flow.
expects: full_power
site: hall
duration: 15 min
events:
  - {at: 60 s, do: fail, target: A.pump01}
