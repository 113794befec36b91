format: 1
description: A rack leaks, and its valve will not shut
teaches: >-
  A valve that fails turns one rack into a whole section. The controller waits for a second
  signal before it does that, so the floor gets wet first. As with a header leak, the section's
  aisles are then left without cooling.
expects: fails
site: hall
duration: 30 min
events:
  - {at: 0 s, do: fail, target: A073.valve}
  - {at: 5 min, do: leak, target: A073, rate: 2 L/min}
