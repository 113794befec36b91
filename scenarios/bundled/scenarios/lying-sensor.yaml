format: 1
description: The chillers are lost while the supply sensor is stuck at a good reading
teaches: >-
  A stuck sensor shows no fault, so the throttle never acts and racks trip that it would have
  saved. Compare it with chillers-never-return. A second trigger, on tank charge, would not
  share the sensor.
expects: fails
extends: chillers-never-return
events:
  - {at: 0 s, do: sensor_fault, target: A.primary.supply_temp, kind: stuck}
