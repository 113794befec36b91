"""`twin serve` with its own controllers off, and a map by which to control it."""

import csv
import fnmatch

from tests.twin.wire.peers import point_list

OFF = ("--set", "controllers.leak.enabled=false", "--set", "controllers.throttle.enabled=false")
READ = ("site.clock.time", "*.primary.supply_temp", "*.rack.leak", "*.rack.powered")
READ += ("*.rack.flow", "*.valve.position")
WRITTEN = ("site.clock.heartbeat", "*.rack.power_cap", "*.rack.enable", "*.valve.shutoff")


def source_of(name, building, protocol, site="row"):
    where, at = f"{protocol}://127.0.0.1:{building.ports[protocol]}", point_list(site)[name]
    if protocol == "modbus":
        return f"{where}/{at['modbus_unit']}/{at['modbus_table']}/{at['modbus_address']}"
    route = f"?network={at['bacnet_network']}&mac={at['bacnet_mac']}" * bool(at["bacnet_mac"])
    return f"{where}/{at['bacnet_device']}/{at['bacnet_object']}{route}"


def write_map(path, building, protocol, site="row", read=READ, poll="", leak_poll=""):
    """Returns the path."""
    with path.open("w", newline="") as file:
        out = csv.writer(file)
        out.writerow(("point", "source", "unit", "role", "type", "poll", "release"))
        for name, at in point_list(site).items():
            written = any(fnmatch.fnmatchcase(name, glob) for glob in WRITTEN)
            if not (written or any(fnmatch.fnmatchcase(name, glob) for glob in read)):
                continue
            source = source_of(name, building, protocol, site)
            often = (name.endswith(".leak") and leak_poll) or poll
            kind, release = ("float32", "coil" * written) if protocol == "modbus" else ("", "")
            out.writerow((name, source, at["unit"], "command" * written, kind, often, release))
    return path
