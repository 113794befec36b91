# As resolved by ridethrough 0.2.0, with every default written out.
format: 1
site: site.yaml
expects: anything
duration: 900 s
step: 10 s
seed: 2906258533
events:
- at: 2 min
  do: utility_outage
  for: 1339 s
  target: '*'
- at: 0 s
  do: load
  value: 98.371%
  target: '*'
  shape: flat
- at: 120 s
  do: fail
  target: A.ups
checks:
- point: '*.rack.gpu_temp'
  max: 87 degC
waive:
- cold_aisle
