# As resolved by ridethrough 0.2.0, with every default written out.
format: 1
altitude: auto
weather:
  wet_bulb: auto
limits:
  rack_inlet: 45 degC
  cold_aisle: 32 degC
  gpu: 87 degC
sensors:
  temperature_lag: 5 s
  temperature_noise: 0 K
  flow_lag: 1 s
  flow_noise: 0%
  pressure_lag: 1 s
  pressure_noise: 0%
controllers:
  throttle:
    enabled: true
    scan: 5 s
    start: auto
    full: auto
    floor: 30%
    hysteresis: 1 K
    hold: auto
    release_rate: 10 %/min
    charge_start: 0%
    charge_full: 0%
    chiller_loss_cap: 100%
  pump_pressure:
    enabled: true
    scan: 5 s
    response: 10 s
    min_speed: 20%
  staging:
    enabled: true
    scan: 5 s
    stage_up: 90%
    stage_down_delay: 10 min
    all_on_below: 95%
  recharge:
    enabled: true
    scan: 5 s
    surplus: 2%
    rate: 30%
  cdu_temperature:
    enabled: true
    scan: 5 s
    gain: auto
    integral_time: auto
  cdu_failover:
    enabled: true
    scan: 1 s
    standby: 0
    response: 3 s
  leak:
    enabled: true
    scan: 5 s
    tray: true
    rack: true
    section: true
    trays_to_isolate: 2
    confirm_time: 2 s
    max_racks: 3
    power_off_timeout: 10 s
    valve_timeout: 100 s
    valve_waits: false
  loss_watch:
    enabled: true
    scan: 30 s
    allowance: 0.5 K
  power_cap:
    enabled: true
    scan: 5 s
    power_factor: '0.9'
    site: 0 kW
    floor: 30%
    zones: {}
  bypass:
    enabled: true
    scan: 5 s
    margin: 15%
    response: 15 s
  economizer:
    enabled: true
    scan: 30 s
    advantage: 8 K
    hysteresis: 1.5 K
    delay: 5 min
  lead_lag:
    enabled: false
    scan: 1 s
    duty: 1
    stage_up: 95%
    delay: 30 s
forecast:
  target: auto
  until: limit
  horizon: 45 min
  outage: 20 min
  uncertainty:
    tank_volume: auto
    pipe_volume: auto
    chiller_capacity: auto
    restart_delay: auto
    ups_runtime: auto
power:
  dropout_voltage: 70%
leaks:
  tray_sensor: 0.02 L
  tray_pan: 0.5 L
  rack_sensor: 0.1 L
  rack_pan: 20 L
  floor_sensor: 5 L
  drain_share: 10%
plant:
  loops:
    chw:
      supply_temp: 18 degC
      volume: 3 m3
      glycol: 0%
      glycol_type: propylene
      dp_setpoint: 120 kPa
      plant_drop: 60 kPa
      main_drop: 60 kPa
      ring: false
      header_drop: 15 kPa
      diameter: auto
      wall: auto
      material: steel
      insulation: 25 mm
      meter_correction: 100%
      meter_delay: 0 s
      fill:
        pressure: 200 kPa
        deadband: 30 kPa
        relief_pressure: 500 kPa
        min_suction: 30 kPa
        tank_volume: auto
        drum_volume: auto
        makeup_flow: auto
  equipment:
    P-#:
      kind: pump
      count: 2
      from: chw.return
      to: chw.pumped
      feed: UPS
      flow: auto
      head: auto
      shutoff_head: 125%
      efficiency: 75%
      ramp_time: 20 s
      coast_time: 5 s
    CH:
      kind: chiller
      performance:
        file: inputs/chiller.csv
      restart_delay: 2 min
      feed: MSB
      from: chw.pumped
      to: chw.chilled
      capacity: auto
      cop: auto
      rated_air_temp: auto
      rated_supply_temp: auto
      derate: auto
      stall_rise: auto
      leaving_gain: auto
      recirculation: 3 K
      carnot_fraction: auto
      fixed_power: auto
      min_load: auto
      cycling_loss: auto
      start_stagger: 5 s
      ramp_time: 3 min
      prestart: 15 s
      anti_recycle: 5 min
      reset_delay: 5 min
      lockout_trips: 3
      max_air_temp: 52 degC
      min_air_temp: auto
      max_entering_temp: 50 degC
      min_flow: auto
      max_flow: auto
      water_volume: auto
      restarts: by_itself
      dropout_voltage: 85%
      setpoint: auto
      design_flow: auto
      pressure_drop: auto
      condenser_flow: auto
      condenser_drop: 60 kPa
      valve_stroke_time: 30 s
    TES:
      kind: tank
      volume: 10 m3
      from: chw.chilled
      to: chw.supply
      figure_of_merit: 90%
      diffuser_flow: auto
      insulation: 50 mm
      stratified: true
      valve_stroke_time: 30 s
    CRAH:
      kind: crah
      capacity: 100 kW
      approach: 5 K
      serves: DH
      feed: UPS
      from: chw.supply
      to: chw.return
      supply_temp: 24 degC
      airflow: auto
      water_flow: auto
      pressure_drop: 50 kPa
      coil_lag: 20 s
      film_exponent: '0.7'
      valve_stroke_time: 60 s
      speed: 100%
      fan_pressure: auto
      fan_efficiency: 60%
      fan_coast_time: auto
      fan_restart: 15 s
      fan_ramp: 10 s
    GEN:
      kind: generator
      rating: 1500 kW
      power_factor: '0.8'
      load_steps: 4
      step_time: 5 s
      start_time: auto
      fuel_use: auto
      idle_fuel_use: 10%
    ATS:
      kind: transfer_switch
      feed: utility
      standby: GEN
      retransfer_delay: 5 min
      transition: closed
      open_break: 2 s
    MSB:
      kind: switchboard
      feed: ATS
      power_factor: '0.9'
      rating: auto
      loss: 0%
      overload_time: 5 min
    UPS:
      kind: ups
      feed: MSB
      power_factor: '0.9'
      rating: auto
      runtime: 5 min
      overload: 150%
      overload_time: 10 min
      recharge: 10%
      loss: 0%
  halls:
    DH:
      feed: UPS
      cooling_feed: UPS
      rows:
        L:
          racks:
            power: 132 kW
            liquid_fraction: 87%
            flow: 130 L/min
            outlet_temp: 55 degC
            pressure_drop: 70 kPa
            pressure_drop_flow: 130 L/min
            gpus: 72
            gpu_fraction: 65.5%
            gpu_resistance: 0.0207 K/W
            thermal_mass: 150 kJ/K
            count: 4
            volume: 30 L
            trays: 18
            gpu_spread: 8%
            plates_in_series: 2
            gpu_lag: 4 s
            slow_down_temp: 89 degC
            slow_down_floor: 50%
            shutdown_temp: 92 degC
            air_shutdown_temp: 55 degC
            cap_delay: 5 s
            accepts_cap: true
            power_off_time: 3 s
            accepts_power_off: true
            idle_load: 15%
            load_gain: 100%
            load_offset: 0%
            boot_time: 10 min
            on_overload: slows
            shelf_loss: 0%
          water: chw
          cdus:
            kind: in_rack
            count: 2
            supply_temp: 32 degC
            capacity: 250 kW
            approach: 8 K
            rated_flow: auto
            rated_primary_flow: auto
            film_exponent: '0.7'
            pressure_drop: 100 kPa
            thermal_mass: auto
            volume: auto
            glycol: 25%
            glycol_type: propylene
            pump_power: auto
            pump_head: 240 kPa
            pump_ramp: 5 s
            pump_coast_time: 5 s
            valve:
              max_flow: auto
              min_dp: 5 psi
              max_dp: 50 psi
              stroke_time: 30 s
              fail_stroke_time: 35 s
              fail_position: open
              strainer_drop: 10 kPa
              hose_volume: 10 L
              feed: auto
            fill:
              pressure: 200 kPa
              deadband: 30 kPa
              relief_pressure: 500 kPa
              min_suction: 30 kPa
              tank_volume: auto
              drum_volume: auto
              makeup_flow: auto
          valves:
            max_flow: 10 m3/h
            min_dp: 5 psi
            max_dp: 50 psi
            stroke_time: 90 s
            fail_stroke_time: 35 s
            fail_position: open
            strainer_drop: 10 kPa
            hose_volume: 10 L
          secondary:
            dp_setpoint: 180 kPa
            header_drop: 20 kPa
            other_load: 0 kW
            diameter: auto
            wall: auto
            material: stainless
            insulation: 25 mm
          air:
            cooler: fan_wall
            containment: aisle
            recirculation: auto
            supply_temp: auto
            valve_stroke_time: 60 s
            dew_point: 10 degC
            capacity: auto
            approach: 5 K
            airflow: auto
            water_flow: auto
            pressure_drop: 40 kPa
            coil_lag: 20 s
            film_exponent: '0.7'
            server_rise: 12 K
            fan_pressure: auto
            fan_efficiency: 60%
            fan_coast_time: auto
            fan_restart: 15 s
            fan_ramp: 10 s
            volume_per_rack: auto
            thermal_mass_per_rack: 150 kJ/K
            mass_lag: 10 min
            server_mass_per_rack: 100 kJ/K
            server_effectiveness: 70%
          busway:
            power_factor: '0.9'
            rating: auto
            loss: 0%
            overload_time: 5 min
          limits:
            rack_inlet: 45 degC
            cold_aisle: 32 degC
            gpu: 87 degC
      air:
        cooler: fan_wall
        containment: aisle
        recirculation: auto
        supply_temp: auto
        valve_stroke_time: 60 s
        dew_point: 10 degC
        capacity: auto
        approach: 5 K
        airflow: auto
        water_flow: auto
        pressure_drop: 40 kPa
        coil_lag: 20 s
        film_exponent: '0.7'
        server_rise: 12 K
        fan_pressure: auto
        fan_efficiency: 60%
        fan_coast_time: auto
        fan_restart: 15 s
        fan_ramp: 10 s
        volume_per_rack: auto
        thermal_mass_per_rack: 150 kJ/K
        mass_lag: 10 min
        server_mass_per_rack: 100 kJ/K
        server_effectiveness: 70%
  addresses:
    CH: 5200
sequences:
  shed:
    enabled: true
    when: CH.cooling < 1 kW
    for: 0 s
    write:
      L-2.rack.power_cap: 60%
    until_for: 0 s
    latch: true
    priority: automatic
    scan: 1 s
