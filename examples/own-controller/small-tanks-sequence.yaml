# The controller in ration.py as a sequence, which needs no Python and no --allow-code:
# twin run examples/own-controller/small-tanks-sequence.yaml
format: 1
extends: outage
description: Tanks that are too small, rationed by a sequence
set:
  tanks.volume: 210 m3
sequences:
  ration:
    description: While no chiller is cooling, cap the GPUs so that the charge lasts a set time
    let: {make_it_last: 15 min}
    when: sum(A.chiller*.cooling) < 1 kW
    pi:
      measure: mean(A.tank*.charge)
      setpoint: 100% * (1 - elapsed / make_it_last)
      output: A*.rack.power_cap
      action: direct
      integral_gain: 0.5 %/s / 1%
      min: 30%
    release_rate: 0.2 %/s
    scan: 5 s
