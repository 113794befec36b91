"""Ration the tanks: once they are falling, cap the GPUs so that the charge lasts a set time."""

import numpy as np

import twin


class Ration(twin.Controller):
    inputs = {"charge": "tank.charge", "cooling": "chiller.cooling"}
    outputs = {"cap": "rack.power_cap"}
    settings = {"make_it_last": 900.0, "floor": 30.0, "gain": 0.5}  # s, %, % of cap per % s
    state = {"lost_at": np.nan, "cap": 100.0}
    per_building = True

    def step(self, scan):
        charge = scan.charge.mean(axis=1, keepdims=True)
        lost = scan.cooling.sum(axis=1, keepdims=True) < 1
        scan.log(
            lost & np.isnan(self.lost_at), "began to ration the tanks", "no chiller is cooling"
        )
        self.lost_at = np.where(lost, np.fmin(self.lost_at, scan.time), np.nan)

        # The charge that should be left by now. Behind it the cap falls; otherwise it rises.
        planned = 100 * (1 - (scan.time - self.lost_at) / self.make_it_last)
        change = np.where(lost, self.gain * (charge - planned), 0.2)
        # A bad reading is NaN, and leaves the cap where it is.
        self.cap = np.clip(self.cap + np.nan_to_num(change) * scan.dt, self.floor, 100)
        return {"cap": np.where(self.cap < 100, self.cap, np.nan)}
