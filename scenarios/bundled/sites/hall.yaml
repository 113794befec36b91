# The layout follows visitors' descriptions of a GB200 site. The sizes are assumed.
format: 1
description: 320 racks of 132 kW with a CDU in each, on air-cooled chillers and two tanks
buildings: [A]
layout:
  rows: 40
  racks_per_row: 8
  spares: 2.2%          # 7 racks; a percentage still fits when the layout is changed
racks:
  power: 132 kW
  liquid_fraction: 0.87
network:
  serves: 7             # the eighth rack is cabled to the end of the hall
primary:
  supply_temp: 20 degC
  volume: 250 m3        # the pipes, without the tanks
chillers:
  kind: air_cooled
  count: 24
  capacity: 2100 kW
  restart_delay: 10 min
tanks:
  count: 2
  volume: 250 m3
pumps:
  count: 4
power:
  generator_start: 30 s
  transition: closed
  generators:
    count: 24
weather:
  dry_bulb: 35 degC
limits:
  rack_inlet: 45 degC
  cold_aisle: 32 degC
  gpu: 87 degC
