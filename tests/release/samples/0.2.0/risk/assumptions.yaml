# Edit a copy, for `twin risk --assume`. Grade B is second-hand, and U assumed.
# length, load and uncertain keys take one value, a list of equally likely values,
# {low, high}, {low, likely, high}, {mean, sd} or {median, p95}.
# Under uncertain, 0.9x is 0.9 times the site's own value.
format: 1

outages:
  # Outages in a year. A utility's own figure leaves out those under 5 minutes. [B: SAIFI of US
  # distribution in 2023, with major events (EIA, table 11.1)]
  per_year: 1.35
  # How long one lasts. [U: an assumed shape, whose mean is that table's CAIDI of 272 min]
  length: {median: 90 min, p95: 17.3 h}

# The load of the compute racks during an outage, as a share of their rating. [U: assumed]
load: {low: 60%, likely: 90%, high: 100%}

failures:
  # A generator does not start, or is out for maintenance. [B: defaults of NREL's REopt: 0.94% fail
  # to start, and 0.5% are unavailable]
  generators: 1.44%
  # A transfer switch does not move. [B: Idaho National Laboratory's failures per demand]
  transfer_switch: 0.13%
  # A UPS, as a whole, does not take the load. [U: assumed]
  ups: 0.1%
  # The same, for a cooling_ups, of pumps and fans. [U: assumed]
  cooling_ups: 0.1%
  # A chiller does not restart. [B: Idaho National Laboratory's failures per demand]
  chillers: 0.51%
  # A pump stops as the power changes over. [U: assumed]
  pumps: 0.1%
  # Power caps fail to apply, on every rack. [U: assumed]
  power_cap: 1%

common_cause:
  # Generators' common causes, such as bad fuel or the paralleling gear. [U: assumed]
  generators: 5%
  # Chillers' common causes, such as a lost run signal. [U: assumed]
  chillers: 5%
  # Pumps' common causes, such as one wrong setting in every drive. [U: assumed]
  pumps: 5%

# What is still lost when a run ends stays lost until this long after the utility is back. [U:
# assumed]
recovery: 2 h

# A run that has not settled when the scenario ends goes on, up to this time. [U: assumed]
longest_run: 13 h

uncertain:
  # From the return of power to the first cooling. [U: assumed]
  chillers.restart_delay: {low: 0.8x, likely: 1x, high: 1.2x}
  # Each chiller's, at its rating. Needed unless it has `performance`, which this scales. [U:
  # assumed]
  chillers.capacity: {low: 0.95x, likely: 1x, high: 1.05x}
  # The share of a tank that can be drawn before its outlet is 10% of the way to warm, at up to
  # diffuser_flow. [U: assumed]
  tanks.figure_of_merit: {low: 0.95x, likely: 1x, high: 1.05x}
  # Steel and structure that the air warms. [U: assumed]
  air.thermal_mass_per_rack: {median: 1x, p95: 2x}
  # Cold plates and the coolant in them. It sets the time to trip after loss of flow. [U: assumed]
  racks.thermal_mass: {median: 1x, p95: 2x}
