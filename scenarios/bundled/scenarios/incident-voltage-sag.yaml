format: 1
description: A sag trips most chillers, which must be restarted by hand (Azure, Australia East, 2023)
teaches: >-
  No outage is needed: a fifth of a second at 80% stops every chiller that is sensitive to it.
  If they wait for a person, the tanks are gone before the person has been round.
expects: fails
# This imitates the mechanism in public reports of the incident, on our site. It claims no more.
site: hall
duration: 60 min
set:
  chillers.restarts: by_hand
  overrides:
    "A.chiller0[1-7]": {dropout_voltage: 60%}   # seven ride through the sag
events:
  - {at: 60 s, do: voltage_sag, to: 80%}
  - {at: 30 min, do: reset, target: "A.chiller1?"}
  - {at: 45 min, do: reset, target: "A.chiller*"}
