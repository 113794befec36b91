# Frontier's cooling plant, in the terms of a site. Its facility loop is one row's coolant loop:
# the 25 CDUs on it are the "racks", and the exchangers that cool it are the row's "CDUs". Its tower
# loop is the primary loop, whose temperature and flow are logged, so the chillers play no part.
# Every size is a round first guess.
format: 1
description: Frontier's facility loop, between its CDUs and its tower loop
layout: {rows: 1, racks_per_row: 25}
racks: {power: 1100 kW, liquid_fraction: 100%, flow: 650 L/min, pressure_drop_flow: 650 L/min,
        gpus: 1500, thermal_mass: 2000 kJ/K}
network: {power: 0 kW}
valves: {max_flow: 1000 L/min}
cdus:
  kind: row
  count: 4
  supply_temp: 14 degC
  capacity: 7 MW
  approach: 4 K
  rated_flow: 5000 L/min
  volume: 20 m3
  glycol: 0%
  pump_power: 0 kW
  valve: {max_flow: 14000 L/min}
primary: {supply_temp: 12 degC, volume: 80 m3}
chillers: {count: 4, capacity: 9 MW}
tanks: {count: 0, volume: 0 m3}
