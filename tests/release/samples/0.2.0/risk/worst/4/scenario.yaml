# As resolved by ridethrough 0.2.0, with every default written out.
format: 1
site: site.yaml
expects: anything
duration: 2190 s
step: 10 s
seed: 1186306892
events:
- at: 2 min
  do: utility_outage
  for: 163589 s
  target: '*'
- at: 0 s
  do: load
  value: 90.999%
  target: '*'
  shape: flat
- at: 120 s
  do: fail
  target: A.generator01
- at: 120 s
  do: fail
  target: A.chiller02
checks:
- point: '*.rack.gpu_temp'
  max: 87 degC
waive:
- cold_aisle
