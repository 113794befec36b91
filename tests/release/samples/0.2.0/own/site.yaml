format: 1
plant:
  loops:
    chw: {supply_temp: 18 degC, volume: 3 m3}
  equipment:
    P-#: {kind: pump, count: 2, from: chw.return, to: chw.pumped, feed: UPS}
    CH: {kind: chiller, performance: chiller.csv, restart_delay: 2 min, feed: MSB,
         from: chw.pumped, to: chw.chilled}
    TES: {kind: tank, volume: 10 m3, from: chw.chilled, to: chw.supply}
    CRAH: {kind: crah, capacity: 100 kW, approach: 5 K, serves: DH, feed: UPS,
           from: chw.supply, to: chw.return}
    GEN: {kind: generator, rating: 1500 kW}
    ATS: {kind: transfer_switch, feed: utility, standby: GEN}
    MSB: {kind: switchboard, feed: ATS}
    UPS: {kind: ups, feed: MSB}
  halls:
    DH:
      feed: UPS
      cooling_feed: UPS
      rows:
        L: {racks: {count: 4, model: gb200}, water: chw}
  addresses: {CH: 5200}
sequences:
  shed:
    when: CH.cooling < 1 kW
    write: {L-2.rack.power_cap: 60%}
    latch: true
