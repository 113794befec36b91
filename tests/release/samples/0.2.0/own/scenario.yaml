format: 1
site: site.yaml
duration: 8 min
step: 10 s
events:
  - {at: 1 min, do: utility_outage, for: 10 min}
  - {at: 4 min, do: leak, target: L-1, rate: 2 L/min}
checks:
  - {point: chw.supply_temp, max_rise: 5 K, within: 1 min}
