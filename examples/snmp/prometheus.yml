# prometheus --config.file=prometheus.yml --storage.tsdb.path=data --web.listen-address=127.0.0.1:9090
global:
  scrape_interval: 5s
scrape_configs:
  - job_name: snmp
    metrics_path: /snmp
    params: {auth: [facility]}
    static_configs:
      - targets: ["192.0.2.60"]
        labels: {module: ups, ups: A}
      - targets: ["192.0.2.61", "192.0.2.62"]
        labels: {module: pdu, rack: A011}
    relabel_configs:
      - {source_labels: [module], target_label: __param_module}
      - {source_labels: [__address__], target_label: __param_target}
      - {source_labels: [__address__], target_label: instance}
      - {target_label: __address__, replacement: "127.0.0.1:9116"}
