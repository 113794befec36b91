format: 1
site: site.yaml
duration: 15 min
step: 10 s
set: {power.generator_start: 30 s}
events:
  - {at: 2 min, do: utility_outage, for: 20 min}
checks:
  - {point: "*.rack.gpu_temp", max: 87 degC}
waive: [cold_aisle]
