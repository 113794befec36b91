# As resolved by ridethrough 0.2.0, with every default written out.
format: 1
site: site.yaml
expects: anything
duration: 900 s
step: 10 s
seed: 2810591728
events:
- at: 2 min
  do: utility_outage
  for: 6129 s
  target: '*'
- at: 0 s
  do: load
  value: 86.677%
  target: '*'
  shape: flat
- at: 120 s
  do: fail
  target: A.generator[0-9][0-9]
checks:
- point: '*.rack.gpu_temp'
  max: 87 degC
waive:
- cold_aisle
