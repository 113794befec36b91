# As resolved by ridethrough 0.2.0, with every default written out.
format: 1
site: site.yaml
expects: anything
duration: 2190 s
step: 10 s
seed: 1409017563
events:
- at: 2 min
  do: utility_outage
  for: 2803 s
  target: '*'
- at: 0 s
  do: load
  value: 96.303%
  target: '*'
  shape: flat
- at: 120 s
  do: fail
  target: A.cooling_ups
checks:
- point: '*.rack.gpu_temp'
  max: 87 degC
waive:
- cold_aisle
