# As resolved by ridethrough 0.1.0, with every default written out.
format: 1
site: site.yaml
expects: anything
duration: 15 min
step: 10 s
seed: 2810591728
events:
- at: 2 min
  do: utility_outage
  for: 6129 s
- at: 0 s
  do: load
  value: 86.677%
- at: 120 s
  do: fail
  target: A.generator[0-9][0-9]
checks:
- point: '*.rack.gpu_temp'
  max: 87 degC
