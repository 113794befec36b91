format: 1
layout: {rows: 1, racks_per_row: 2}
racks: {model: gb200}
primary: {supply_temp: 68 degF, volume: 2 m3}
chillers: {count: 2, capacity: 100 ton, restart_delay: 10 min}
tanks: {count: 1, volume: 400 gal}
pumps: {count: 2}
overrides:
  A012: {model: ours}
catalogue: catalogue.yaml
names: {A011: R1-C1, A.chiller01: CH-1}
