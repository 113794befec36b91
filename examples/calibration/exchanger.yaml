# A water-to-water exchanger, as the CDU of a single rack. The hot side is the CDU's coolant, and the
# cold side its primary water. The rest of the site plays no part. The rating is a round first guess.
format: 1
extends: row
description: A plate exchanger between a solar field and its storage
layout: {racks_per_row: 1}
primary: {supply_temp: 50 degC}
cdus:
  supply_temp: 70 degC
  capacity: 150 kW
  approach: 10 K
  rated_flow: 8 m3/h
  glycol: 0%
  pump_power: 0 kW
