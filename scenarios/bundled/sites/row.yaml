# A fortieth of the hall's racks and water, so it behaves much like it.
format: 1
extends: hall
description: One row of 8 racks with its own small plant, for quick trials
layout: {rows: 1, spares: 0}
primary: {volume: 6.25 m3}
chillers: {count: 3, capacity: 600 kW}
tanks: {count: 1, volume: 12.5 m3}
pumps: {count: 2}
power:
  generators: {count: 2}
