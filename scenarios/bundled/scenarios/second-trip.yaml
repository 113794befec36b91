format: 1
extends: outage
description: An open transition back to the utility stops the chillers again, with the tanks low
duration: 75 min
set:
  power.transition: open
