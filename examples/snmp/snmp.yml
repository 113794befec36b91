# prometheus-snmp-exporter --config.file=snmp.yml --web.listen-address=127.0.0.1:9116
# This is the form from release 0.23 on. For an earlier one, such as Debian 12's, move each module
# to the top level, and delete the rest.
auths:
  facility: {version: 2, community: public}
modules:
  ups:  # UPS-MIB, RFC 1628
    get: [1.3.6.1.2.1.33.1.2.4.0, 1.3.6.1.2.1.33.1.4.1.0]
    walk: [1.3.6.1.2.1.33.1.4.4.1.4]
    metrics:
      - name: upsEstimatedChargeRemaining
        oid: 1.3.6.1.2.1.33.1.2.4
        type: gauge
        help: Charge in the battery [%]
      - name: upsOutputSource
        oid: 1.3.6.1.2.1.33.1.4.1
        type: gauge
        help: 1 other, 2 none, 3 normal, 4 bypass, 5 battery, 6 booster, 7 reducer
      - name: upsOutputPower
        oid: 1.3.6.1.2.1.33.1.4.4.1.4
        type: gauge
        help: True power of each output line [W]
        indexes: [{labelname: line, type: gauge}]
  pdu:  # APC's PowerNet-MIB. PDUs have no common one, so for another maker change the OID and the scale.
    walk: [1.3.6.1.4.1.318.1.1.26.4.3.1.5]
    metrics:
      - name: rPDU2DeviceStatusPower
        oid: 1.3.6.1.4.1.318.1.1.26.4.3.1.5
        type: gauge
        help: Power [hundredths of a kW], or -1 if it is not measured
        indexes: [{labelname: device, type: gauge}]
