format: 1
extends: outage
description: Power comes back but no chiller does, which shows how long the plant can last
events:
  - {at: 60 s, do: fail, target: "*.chiller*"}
