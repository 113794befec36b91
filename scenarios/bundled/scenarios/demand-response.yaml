format: 1
description: The utility asks for a fifth of the load back within five minutes
teaches: >-
  Batch work is capped to its floor before production is touched. A cap reaches only the GPUs,
  so a rack at the floor still draws over half its power.
expects: throttled
site: hall
duration: 40 min
jobs:
  - {name: batch, racks: "A[01]*", priority: 10}
  - {name: production, racks: "A[234]*", priority: 90}
events:
  - {at: 60 s, do: demand_response, by: 20%, within: 5 min, for: 30 min}
