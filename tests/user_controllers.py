"""One controller, written both ways: cap the racks once the tanks have fallen, by how far."""

import numpy as np

import twin


class CapOnCharge(twin.Controller):
    inputs = {"charge": "A.tank01.charge"}
    outputs = {"cap": "A01[1-4].rack.power_cap"}
    settings = {"below": 95.0}
    state = {"latched": False, "depth": 0.0}
    period = 2.0

    def step(self, scan):
        self.latched = self.latched | (scan.charge < self.below)
        self.depth = self.depth + self.latched * 0.1 * scan.dt
        return {"cap": np.where(self.latched, 90 - self.depth, np.nan)}


class PlainCapOnCharge(CapOnCharge):
    plain = True

    def step(self, scan):
        if scan.charge < self.below:
            self.latched = True
        if not self.latched:
            return None
        self.depth += 0.1 * scan.dt
        return {"cap": 90 - self.depth}
