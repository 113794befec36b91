# As resolved by ridethrough 0.2.0, with every default written out.
format: 1
site: site.yaml
expects: anything
duration: 15 min
step: 10 s
seed: 1
events:
- at: 2 min
  do: utility_outage
  for: 20 min
  target: '*'
checks:
- point: '*.rack.gpu_temp'
  max: 87 degC
waive:
- cold_aisle
