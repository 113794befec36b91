# As resolved by ridethrough 0.1.0, with every default written out.
format: 1
site: site.yaml
expects: anything
duration: 15 min
step: 10 s
seed: 2906258533
events:
- at: 2 min
  do: utility_outage
  for: 1339 s
- at: 0 s
  do: load
  value: 98.371%
- at: 120 s
  do: fail
  target: A.ups
checks:
- point: '*.rack.gpu_temp'
  max: 87 degC
