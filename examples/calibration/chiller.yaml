# One water-cooled chiller stands for whichever of the plant's four is running. Only the chiller is
# logged, so the hall round it is the bundled row, and plays no part in the fit.
format: 1
extends: row
description: A water-cooled chiller of about 600 tons
primary: {supply_temp: 46 degF}
chillers:
  kind: water_cooled
  count: 1
  capacity: 600 ton     # assumed: the logs come with no nameplate
