format: 1
description: Redundant chillers fail together in record heat (Google, London, 2022)
teaches: >-
  Spares do not help against a cause that they share. Every chiller has the same limit on its
  condenser air, so they all reach it in the same minute.
expects: fails
# This imitates the mechanism in public reports of the incident, on our site. It claims no more.
site: hall
duration: 60 min
set: {weather.dry_bulb: 40 degC}
events:
  - {at: 5 min, do: weather, dry_bulb: 46 degC}
  - {at: 15 min, do: weather, dry_bulb: 50 degC, for: 20 min}
