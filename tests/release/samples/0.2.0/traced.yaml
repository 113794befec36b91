format: 1
site: site.yaml
duration: 1 min
step: 10 s
events:
  - {do: load, file: load.csv}
