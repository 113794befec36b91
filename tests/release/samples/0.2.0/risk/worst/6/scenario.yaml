# As resolved by ridethrough 0.2.0, with every default written out.
format: 1
site: site.yaml
expects: anything
duration: 900 s
step: 10 s
seed: 1128549520
events:
- at: 2 min
  do: utility_outage
  for: 1928 s
  target: '*'
- at: 0 s
  do: load
  value: 91.649%
  target: '*'
  shape: flat
- at: 120 s
  do: fail
  target: A.transfer_switch
checks:
- point: '*.rack.gpu_temp'
  max: 87 degC
waive:
- cold_aisle
