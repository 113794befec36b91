format: 1
description: The utility fails for 20 minutes, and the chillers restart on the generators
teaches: >-
  The tanks must last from the loss of the utility until the last chiller has ramped up, which
  is well after the restart delay. Here they only just do.
expects: full_power
site: hall
duration: 45 min
events:
  - {at: 60 s, do: utility_outage, for: 20 min}
