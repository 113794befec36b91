# As resolved by ridethrough 0.2.0, with every default written out.
format: 1
site: site.yaml
expects: anything
duration: 2620 s
step: 10 s
seed: 662719729
events:
- at: 2 min
  do: utility_outage
  for: 3928 s
  target: '*'
- at: 0 s
  do: load
  value: 93.571%
  target: '*'
  shape: flat
checks:
- point: '*.rack.gpu_temp'
  max: 87 degC
waive:
- cold_aisle
