format: 1
description: A rack's CDU loses its circuit while the rack keeps running
teaches: >-
  With no flow a rack has less than a minute, and no controller here sees it coming. The GPUs
  protect themselves by slowing and then shutting down. The time rests on an assumed thermal
  mass.
expects: fails
site: hall
duration: 10 min
events:
  - {at: 60 s, do: fail, target: A073.cdu}
