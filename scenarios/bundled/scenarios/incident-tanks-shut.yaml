format: 1
description: The tanks' valves are shut by mistake (Equinix, Singapore, 2023)
teaches: >-
  Shut tanks change nothing that anyone sees until they are needed. Here the next outage finds
  them shut, and the ride-through is only the water in the pipes.
expects: fails
# This imitates the mechanism in public reports of the incident, on our site. It claims no more.
extends: outage
events:
  - {at: 0 s, do: fail, target: "A.tank*"}
