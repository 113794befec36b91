# The criteria are examples. Copy this file, and put in those of your own commissioning script.
format: 1
description: An integrated systems test, with four load steps and a utility failure at full load
teaches: >-
  A script asks for more than the site's limits do: the recommended range, a rate of rise, and a
  time to recover in. Each step has its own criteria, and its own pass or fail.
expects: full_power
site: hall
duration: 150 min
events:
  - {do: load, value: 25%}
  - {at: 20 min, do: load, value: 50%}
  - {at: 40 min, do: load, value: 75%}
  - {at: 60 min, do: load, value: 100%}
  - {at: 90 min, do: utility_outage, for: 30 min}
# Each step must also keep the site's own limits, such as those on the racks' coolant and GPUs.
checks:
  - {name: 25% load, from: 0 min, until: 20 min, point: "*.aisle.cold_temp", max: 27 degC}
  - {name: 25% load, from: 0 min, until: 20 min, point: "*.aisle.cold_temp", max_rise: 5 K, within: 15 min}
  - {name: 25% load, from: 0 min, until: 20 min, point: "*.rack.powered", min: 1}
  - {name: 50% load, from: 20 min, until: 40 min, point: "*.aisle.cold_temp", max: 27 degC}
  - {name: 50% load, from: 20 min, until: 40 min, point: "*.aisle.cold_temp", max_rise: 5 K, within: 15 min}
  - {name: 50% load, from: 20 min, until: 40 min, point: "*.rack.powered", min: 1}
  - {name: 75% load, from: 40 min, until: 60 min, point: "*.aisle.cold_temp", max: 27 degC}
  - {name: 75% load, from: 40 min, until: 60 min, point: "*.aisle.cold_temp", max_rise: 5 K, within: 15 min}
  - {name: 75% load, from: 40 min, until: 60 min, point: "*.rack.powered", min: 1}
  - {name: 100% load, from: 60 min, until: 90 min, point: "*.aisle.cold_temp", max: 27 degC}
  - {name: 100% load, from: 60 min, until: 90 min, point: "*.aisle.cold_temp", max_rise: 5 K, within: 15 min}
  - {name: 100% load, from: 60 min, until: 90 min, point: "*.rack.powered", min: 1}
  - {name: Utility failure, from: 90 min, until: 120 min, point: "*.aisle.cold_temp", max: 32 degC}
  - {name: Utility failure, from: 90 min, until: 120 min, point: "*.aisle.cold_temp", max: 27 degC, for: 15 min}
  - {name: Utility failure, from: 90 min, until: 120 min, point: "*.aisle.cold_temp", max_rise: 5 K, within: 15 min}
  - {name: Utility failure, from: 90 min, until: 120 min, point: "*.rack.powered", min: 1}
  - {name: Utility return, from: 120 min, until: 150 min, point: "*.aisle.cold_temp", max: 27 degC}
  - {name: Utility return, from: 120 min, until: 150 min, point: "*.aisle.cold_temp", max_rise: 5 K, within: 15 min}
  - {name: Utility return, from: 120 min, until: 150 min, point: "*.rack.powered", min: 1}
