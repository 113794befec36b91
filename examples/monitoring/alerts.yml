groups:
  - name: plant
    rules:
      # These follow the site's own limits, so they need no thresholds here.
      - alert: PlantAlarm
        expr: ridethrough_alarm{alarm!~"hot_inlet|hot_gpu|hot"} == 1
        annotations:
          summary: "{{ $labels.equipment }}: {{ $labels.message }}"
      - alert: OverTemperature
        expr: count by (instance, building, message) (ridethrough_alarm{alarm=~"hot_inlet|hot_gpu|hot"})
        labels: {severity: critical}
        annotations:
          summary: "Building {{ $labels.building }}: {{ $labels.message }}, in {{ $value }} places"
      # Prometheus keeps real time, so this means five minutes only at speed 1.
      - alert: TanksRunningOut
        expr: avg by (instance, building) (predict_linear(ridethrough_tank_charge_ratio[1m], 300)) < 0
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: "Building {{ $labels.building }}: at this rate the tanks are spent within 5 minutes"
  - name: server
    rules:
      - alert: TwinDown
        expr: up{job="ridethrough"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
      - alert: TwinCannotKeepUp
        expr: ridethrough_clock_keeping_up == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs slower than it was asked to"
      - alert: TwinCannotStore
        expr: ridethrough_storage_ok == 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write its history: is the disk full?"
