format: 1
extends: outage
description: The same outage with rapid-restart chillers
teaches: >-
  With a rapid restart, three quarters of the tanks' charge is never used. Each start still sends
  a little warm water to the racks.
expects: full_power
set:
  # Makers quote a start at 64 s and 80% of capacity at 160 s.
  chillers.restart_delay: 64 s
  chillers.ramp_time: 120 s
