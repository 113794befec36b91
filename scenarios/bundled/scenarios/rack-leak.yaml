format: 1
description: A hose leaks at one rack, under a job that spans nine rows
teaches: >-
  One rack is powered off and shut in under a minute, and a few litres are spilled. The cost is
  in compute, because the whole job stops and goes back to its checkpoint.
expects: reduced
site: hall
duration: 30 min
jobs:
  - {name: pretraining, racks: "A0*"}
events:
  - {at: 5 min, do: leak, target: A073, rate: 2 L/min}
