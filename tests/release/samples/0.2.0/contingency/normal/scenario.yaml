# As resolved by ridethrough 0.2.0, with every default written out.
format: 1
site: site.yaml
expects: anything
duration: 15 min
step: 10 s
seed: 0
events: []
