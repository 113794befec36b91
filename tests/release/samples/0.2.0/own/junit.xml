<?xml version="1.0" encoding="utf-8"?>
<testsuites>
  <testsuite name="ridethrough" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="site" name="scenario">
      <system-out>RIDES THROUGH, but with 1 rack off.
Looked ahead: at the run's end, 8 min, warm water is still on its way to the racks. By 2 h 43 min 30 s it had settled.
Without throttling: it would still pass, with 7.9 K to spare on the cold aisle.
At the outage: IT load 528 kW (100% of design); outdoor air 35.0 °C.
Margin: cold aisle 7.9 K, rack inlet 12.6 K, GPU 14.6 K; the tanks fall to 86%; a UPS falls to 90%.
First limit: none. If the chillers never return, the cold aisle of row L passes 32.0 °C at 37 min 30 s (36 min 30 s after the utility failed).
Compute lost: 7.85 GPU-hours in the run, and 261 GPU-hours more in the look-ahead; capped from 1 min 1 s, down to 60%; 1 rack off.
Fluid and alarms: 2.69 L spilled; 1 rack isolated; 1 alarm (first: leak, L-1.rack, at 4 min 5 s).
Assumed adequate, so not tested: the size of the UPS (UPS), pumps (P-1..2), switchboards (MSB) and rows' busways.</system-out>
    </testcase>
  </testsuite>
</testsuites>
