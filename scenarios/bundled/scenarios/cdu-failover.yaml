format: 1
description: One CDU of a pair stops
teaches: >-
  A pair that shares the load rides through the loss of one. The survivor speeds up and takes
  more water, and the coolant is a few degrees warm for under a minute.
expects: full_power
site: pod
duration: 15 min
events:
  - {at: 60 s, do: fail, target: A01.cdu01}
