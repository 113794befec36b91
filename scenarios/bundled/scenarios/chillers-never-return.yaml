format: 1
extends: outage
description: Power comes back but no chiller does, which shows how long the plant can last
teaches: >-
  The air gives out first. Throttling buys minutes for the coolant and only seconds for the air,
  which follows the supply temperature.
expects: fails
events:
  - {at: 60 s, do: fail, target: "*.chiller*"}
