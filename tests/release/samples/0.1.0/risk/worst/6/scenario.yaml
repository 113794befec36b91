# As resolved by ridethrough 0.1.0, with every default written out.
format: 1
site: site.yaml
expects: anything
duration: 15 min
step: 10 s
seed: 1128549520
events:
- at: 2 min
  do: utility_outage
  for: 1928 s
- at: 0 s
  do: load
  value: 91.649%
- at: 120 s
  do: fail
  target: A.transfer_switch
checks:
- point: '*.rack.gpu_temp'
  max: 87 degC
