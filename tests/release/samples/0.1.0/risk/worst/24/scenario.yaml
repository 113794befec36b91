# As resolved by ridethrough 0.1.0, with every default written out.
format: 1
site: site.yaml
expects: anything
duration: 15 min
step: 10 s
seed: 2774834971
events:
- at: 2 min
  do: utility_outage
  for: 5523 s
- at: 0 s
  do: load
  value: 87.993%
- at: 120 s
  do: fail
  target: A.generator[0-9][0-9]
checks:
- point: '*.rack.gpu_temp'
  max: 87 degC
