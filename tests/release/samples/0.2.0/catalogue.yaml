format: 1
racks:
  ours: {power: 120 kW, source: data sheet, grade: A}
