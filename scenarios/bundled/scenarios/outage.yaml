format: 1
description: The utility fails for 20 minutes, and the chillers restart on the generators
site: hall
duration: 45 min
events:
  - {at: 60 s, do: utility_outage, for: 20 min}
