# As resolved by ridethrough 0.2.0, with every default written out.
format: 1
site: site.yaml
expects: anything
duration: 8 min
step: 10 s
seed: 0
events:
- at: 1 min
  do: utility_outage
  for: 10 min
  target: '*'
- at: 4 min
  do: leak
  target: L-1
  rate: 2 L/min
  where: auto
  tray: 1
checks:
- point: chw.supply_temp
  max_rise: 5 K
  within: 1 min
