format: 1
description: One CDU of a pair stops
teaches: >-
  A pair that shares the load rides through the loss of one, but only just. The survivor's pump
  makes up the flow in seconds, while its water valve takes longer, so the coolant runs nearly 5
  K warm for a while.
expects: full_power
site: pod
duration: 15 min
events:
  - {at: 60 s, do: fail, target: A01.cdu01}
