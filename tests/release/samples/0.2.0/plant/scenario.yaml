# As resolved by ridethrough 0.2.0, with every default written out.
format: 1
site: site.yaml
expects: anything
duration: 1 min
step: 5s
seed: 0
