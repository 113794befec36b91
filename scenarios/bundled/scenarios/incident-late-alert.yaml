format: 1
description: A cooling pipe leaks where nothing senses it (Google, Paris, 2023)
teaches: >-
  A leak that nobody answers empties the make-up drum and then the expansion tank, and the pumps
  trip on low suction. The loss alarm gives warning well before that, if someone is listening.
expects: fails
# This imitates the mechanism in public reports of the incident, on our site. It claims no more.
site: hall
duration: 75 min
events:
  - {at: 60 s, do: leak, target: A.primary, rate: 200 L/min}
