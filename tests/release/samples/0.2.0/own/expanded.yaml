format: 1
overrides:
- A012: {power: 120 kW}
names: {A011: R1-C1, A.chiller01: CH-1}
buildings: [A]
plant:
  loops:
    primary:
      supply_temp: 68 degF
      volume: 2 m3
      fill: {name: fill}
  equipment:
    pump##: {kind: pump, count: 2, from: primary.suction, to: primary.return, feed: cooling_ups}
    evap_pump##: {kind: chiller_pump, count: 2, from: primary.return, to: primary.inlet##, with: chiller##,
      feed: transfer_switch}
    chiller##: {kind: chiller, count: 2, from: primary.inlet##, to: primary.supply, capacity: 100 ton,
      restart_delay: 10 min, feed: transfer_switch}
    tank##: {kind: tank, count: 1, from: primary.return, to: primary.supply, volume: 400 gal}
    generator##: {kind: generator, count: 2}
    transfer_switch: {kind: transfer_switch, feed: utility, standby: generator*}
    ups: {kind: ups, feed: transfer_switch}
    cooling_ups: {kind: cooling_ups, feed: transfer_switch}
    panel_chillers: {kind: panel_chillers}
    panel_pumps: {kind: panel_pumps}
  halls:
    hall:
      water: [primary.supply, primary.suction]
      rows:
        '##': {count: 1, racks: 2}
      sections: {name: section##, count: 4}
      racks: {power: 132 kW, liquid_fraction: 87%, flow: 130 L/min, outlet_temp: 55 degC, pressure_drop: 70
          kPa, pressure_drop_flow: 130 L/min, gpus: 72, gpu_fraction: 65.5%, gpu_resistance: 0.0207 K/W,
        thermal_mass: 150 kJ/K, feed: ups}
      cdus: {feed: cooling_ups}
      valves: {feed: cooling_ups}
      air: {feed: cooling_ups}
      network: {feed: ups}
  controls_feed: cooling_ups
