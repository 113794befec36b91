format: 1
description: An outage that outlasts the tank, with the built-in throttle switched off
extends: outage
site: row
step: 5 s
set:
  tanks.volume: 8 m3
  controllers.throttle.enabled: false
