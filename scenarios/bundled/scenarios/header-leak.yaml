format: 1
description: A row's header leaks, where no rack's valve can stop it
teaches: >-
  A wet floor alone only raises an alarm. Once the loop is also seen to lose water, the section
  is powered off and shut, and the rest of the hall runs on. Its air coils lose their water too,
  so its network racks are powered off as well. Its aisles still warm, by their fans' heat.
expects: fails
site: hall
duration: 30 min
events:
  - {at: 5 min, do: leak, target: A07, where: header, rate: 30 L/min}
