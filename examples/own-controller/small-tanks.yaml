# twin run examples/own-controller/small-tanks.yaml --allow-code
format: 1
extends: outage
description: Tanks that are too small, rationed by a controller of our own
set:
  tanks.volume: 210 m3
  controllers:
    ration: {class: "ration.py:Ration", make_it_last: 900}
