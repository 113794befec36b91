# As resolved by ridethrough 0.1.0, with every default written out.
format: 1
site: site.yaml
expects: anything
duration: 1800 s
step: 10 s
seed: 0
events: []
