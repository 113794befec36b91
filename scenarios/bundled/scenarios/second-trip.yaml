format: 1
extends: outage
description: An open transition back to the utility stops the chillers again, with the tanks low
teaches: >-
  The tanks take hours to recharge, so a second stop finds them empty. Use a closed transition,
  or wait on the generators until they are full.
expects: fails
duration: 75 min
set:
  power.transition: open
