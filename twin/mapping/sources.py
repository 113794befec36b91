"""Where a mapped point's value comes from: a BACnet object, a register, a topic or a log."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from plant.base.errors import InputError, quoted, suggest

NO_ADDRESS = "ADDRESS"  # what a drafted map says until the user fills it in
NO_DEVICE = "DEVICE"

# The objects that have a present value to map: their numbers in ASHRAE 135, and short names.
BACNET_TYPES = {
    "analog-input": (0, "ai"),
    "analog-output": (1, "ao"),
    "analog-value": (2, "av"),
    "binary-input": (3, "bi"),
    "binary-output": (4, "bo"),
    "binary-value": (5, "bv"),
    "loop": (12, "lp"),
    "multi-state-input": (13, "msi"),
    "multi-state-output": (14, "mso"),
    "multi-state-value": (19, "msv"),
    "accumulator": (23, "acc"),
    "pulse-converter": (24, "pc"),
    "integer-value": (45, "iv"),
    "large-analog-value": (46, "lav"),
    "positive-integer-value": (48, "piv"),
}
MODBUS_TABLES = ("input", "holding", "coil", "discrete")
_MODBUS_KEYS = ("bit", "framing", "port", "baud", "parity", "stop_bits")
_PARITIES = {"none": "N", "even": "E", "odd": "O"}
_MAX_INSTANCE = 4_194_302
_BACNET_FORM = 'Write it like "bacnet://192.0.2.10:47808/1001/analog-input,3".'
_REDFISH_FORM = (
    'Write it like "redfish://192.0.2.40/Chassis/1/Sensors/Power#/Reading", or for a power cap '
    '"redfish://192.0.2.40/Chassis/1". A login goes in the environment.'
)
REDFISH_ROOT = "/redfish/v1"
REDFISH_PATH = re.compile(rf"{REDFISH_ROOT}(/\w[\w.~:%-]*)*", re.ASCII)
DSX_VALUE = re.compile(r"BMS/v1/[^/+#]+/Value(/[^/+#]+){2}/[^+#]+")
_MODBUS_FORM = 'Write it like "modbus://192.0.2.20:502/1/input/30": unit, table and address.'


@dataclass(frozen=True)
class TrendSource:
    column: str


@dataclass(frozen=True)
class BacnetSource:
    host: str
    port: int
    device: int
    object_type: str
    instance: int
    network: int | None = None  # with `mac`, the route to a device behind a router
    mac: bytes | None = None

    @property
    def writable(self) -> bool:
        return self.object_type.endswith(("-output", "-value"))


class SerialLine(NamedTuple):
    port: str
    baud: int
    parity: str  # "N", "E" or "O"
    stop_bits: int


@dataclass(frozen=True)
class ModbusSource:
    host: str
    port: int
    unit: int
    table: str
    address: int  # on the wire, from 0
    bit: int | None = None  # of a register of flags, from the least significant
    rtu: bool = False  # the gateway passes a serial line's own frames
    serial: SerialLine | None = None

    @property
    def writable(self) -> bool:
        return self.table in ("holding", "coil") and self.bit is None


@dataclass(frozen=True)
class PrometheusSource:
    host: str
    port: int
    secure: bool
    path: str
    query: str
    writable = False


@dataclass(frozen=True)
class RedfishSource:
    host: str
    port: int
    secure: bool
    verify: bool  # the controller's certificate
    path: str
    steps: tuple[str, ...] = ()  # to a property that is read; none for the power limit

    @property
    def writable(self) -> bool:
        return not self.steps


class Broker(NamedTuple):
    host: str
    port: int
    secure: bool
    user: str | None


@dataclass(frozen=True)
class MqttSource:
    broker: Broker
    topic: str
    writable = False


Source = TrendSource | BacnetSource | ModbusSource | PrometheusSource | RedfishSource | MqttSource


def parse_source(text: str) -> Source:
    """One source, with no arithmetic."""
    scheme, _, rest = text.partition(":")
    scheme, rest = scheme.strip().lower(), rest.strip()
    if scheme == "bacnet":
        return _bacnet(text)
    if scheme == "modbus":
        return _modbus(text)
    if scheme in ("prometheus", "prometheus+https"):
        return _prometheus(text, secure=scheme != "prometheus")
    if scheme in ("redfish", "redfish+http"):
        return _redfish(text)
    if scheme in ("mqtt", "mqtts"):
        return _mqtt(text)
    if scheme != "trend" or not rest:
        raise InputError(
            f"{quoted(text)} is not a source.",
            'Write "trend:" and the name of a column, or an address that starts with '
            '"bacnet://", "modbus://", "prometheus://", "redfish://" or "mqtt://".',
        )
    if len(rest) > 1 and rest[0] == rest[-1] and rest[0] in "\"'":
        rest = rest[1:-1].replace(2 * rest[0], rest[0])
    return TrendSource(rest)


def bacnet_type(text: str) -> str | None:
    """The standard name of an object type that is given by name, short name or number."""
    key = re.sub(r"[\s_-]", "", text.lower())
    for name, (number, short) in BACNET_TYPES.items():
        if key in (name.replace("-", ""), str(number), short):
            return name
    return None


def _bacnet(text: str) -> BacnetSource:
    host, port, path, query = _address(text, 47808, ("network", "mac"), _BACNET_FORM)
    found = re.fullmatch(r"/(\w+)/([\w -]+?) ?[,:] ?(\w+)", path)
    if not found:
        raise InputError(f"{quoted(text)} does not name a device and an object.", _BACNET_FORM)
    if not (kind := bacnet_type(found[2])):
        cause = f"{quoted(found[2])} is not a type of object that has a value to map."
        raise InputError(cause, suggest(found[2], BACNET_TYPES, "types"))
    if found[1] == NO_DEVICE:
        fix = f"Replace {NO_DEVICE} with it, or give the point list a column of devices."
        raise InputError("the device's number has not been filled in.", fix)
    device = _whole(found[1], "device number", 0, _MAX_INSTANCE)
    instance = _whole(found[3], "instance", 0, _MAX_INSTANCE)
    if not query:
        return BacnetSource(host, port, device, kind, instance)
    mac = re.sub(r"^0x|[:-]", "", query.get("mac", "").lower())
    if "network" not in query or not re.fullmatch(r"([0-9a-f]{2}){1,7}|[0-9a-f]", mac):
        fix = 'End the source like "?network=2001&mac=0c", with the MAC address in hex.'
        raise InputError("a route needs a network and a MAC address.", fix)
    network = _whole(query["network"], "network", 1, 65534)
    return BacnetSource(host, port, device, kind, instance, network, bytes.fromhex(mac.zfill(2)))


def _modbus(text: str) -> ModbusSource:
    host, port, path, query = _address(text, 502, _MODBUS_KEYS, _MODBUS_FORM)
    if not (found := re.fullmatch(r"/(\w+)/(\w+)/(\w+)", path)):
        raise InputError(f"{quoted(text)} does not name a register.", _MODBUS_FORM)
    if (table := found[2].lower()) not in MODBUS_TABLES:
        cause = f"{quoted(found[2])} is not a Modbus table."
        raise InputError(cause, suggest(table, MODBUS_TABLES, "tables"))
    if "bit" in query and table in ("coil", "discrete"):
        raise InputError(f"a {table} is one bit already.", 'Remove "?bit".')
    unit, address = _whole(found[1], "unit", 0, 255), _whole(found[3], "address", 0, 65535)
    bit = _whole(query["bit"], "bit", 0, 15) if "bit" in query else None
    if (framing := query.get("framing", "tcp").lower()) not in ("tcp", "rtu"):
        raise InputError(f"{quoted(framing)} is not a framing.", "Write tcp or rtu.")
    line = _serial(host, query)
    return ModbusSource(host, port, unit, table, address, bit, framing == "rtu" and not line, line)


def _serial(host: str, query: dict[str, str]) -> SerialLine | None:
    """Its defaults are those of the Modbus serial line specification."""
    if host != "serial" and not query.keys() & _MODBUS_KEYS[2:]:
        return None
    # pyserial would take a URL for some other kind of connection.
    port = query.get("port", "")
    if host != "serial" or not port or "://" in port:
        fix = 'Write it like "modbus://serial/1/input/30?port=/dev/ttyUSB0&baud=9600".'
        raise InputError("a serial line needs the host serial, and its port.", fix)
    if (parity := query.get("parity", "even").lower()) not in _PARITIES:
        raise InputError(f"{quoted(parity)} is not a parity.", "Write none, even or odd.")
    baud = _whole(query.get("baud", "19200"), "baud rate", 300, 4_000_000)
    stop_bits = _whole(query.get("stop_bits", "1"), "number of stop bits", 1, 2)
    return SerialLine(port, baud, _PARITIES[parity], stop_bits)


def _prometheus(text: str, secure: bool) -> PrometheusSource:
    """The query is all that follows, as it would be typed, so that "+" and "&" are its own."""
    form = 'Write it like "prometheus://192.0.2.30:9090?query=sum(DCGM_FI_DEV_POWER_USAGE)".'
    server, _, query = text.partition("?query=")
    if not query.strip():
        raise InputError(f"{quoted(text)} has no query.", form)
    host, port, path, _ = _address(server, 443 if secure else 9090, (), form)
    return PrometheusSource(host, port, secure, path, query.strip())


def redfish_service(text: str) -> RedfishSource:
    """A controller, and whatever path the text gives."""
    if "@" in text:  # which is not shown, as it may hold a password
        raise InputError("a map cannot hold a login.", _REDFISH_FORM)
    secure = not text.lower().startswith("redfish+http")
    host, port, path, query = _address(text, 443 if secure else 80, ("verify",), _REDFISH_FORM)
    if (verify := query.get("verify", "yes").lower()) not in ("yes", "no"):
        raise InputError(f"{quoted(verify)} is not a choice for verify.", "Write yes or no.")
    path = REDFISH_ROOT + path.removeprefix(REDFISH_ROOT)
    return RedfishSource(host, port, secure, verify == "yes", path)


def _redfish(text: str) -> RedfishSource:
    """After "#" comes a JSON pointer, which is how Redfish itself names a property."""
    address, has_pointer, pointer = text.partition("#")
    source = redfish_service(text if "@" in text else address)
    if has_pointer:
        if not (REDFISH_PATH.fullmatch(source.path) and re.fullmatch(r"(/\w+)+", pointer)):
            raise InputError(f"{quoted(text, 200)} does not name a property.", _REDFISH_FORM)
        return replace(source, steps=tuple(pointer.split("/")[1:]))
    path = source.path.removesuffix("/EnvironmentMetrics")
    if not (REDFISH_PATH.fullmatch(path) and re.match(f"{REDFISH_ROOT}/(Chassis|Systems)/", path)):
        raise InputError(f"{quoted(text)} does not name a chassis, or a property.", _REDFISH_FORM)
    return replace(source, path=f"{path}/EnvironmentMetrics")


def parse_broker(text: str) -> Broker:
    """From "HOST[:PORT]" or "mqtt[s]://[USER@]HOST[:PORT]". An error never repeats the text."""
    try:
        url = urlsplit(text if "//" in text else f"mqtt://{text}")
        if url.scheme not in ("mqtt", "mqtts") or not url.hostname or url.password:
            raise ValueError
        url.hostname.encode("idna")
        secure, user = url.scheme == "mqtts", url.username and unquote(url.username)
        return Broker(url.hostname, url.port or (8883 if secure else 1883), secure, user)
    except ValueError:
        fix = "Write mqtt://HOST:PORT or mqtts://USER@HOST, and any password in TWIN_MQTT_PASSWORD."
        raise InputError("this is not a broker's address.", fix) from None


def _mqtt(text: str) -> MqttSource:
    broker, topic = parse_broker(text), unquote("".join(text.split("/", 3)[3:]))
    if not (DSX_VALUE.fullmatch(topic) and topic.isprintable()):
        fix = 'Write it like "mqtt://192.0.2.50/BMS/v1/PUB/Value/Rack/RackPower/row3/rack05".'
        raise InputError(f"{quoted(topic, 200)} is not the topic of one DSX value.", fix)
    return MqttSource(broker, topic)


def _address(
    text: str, usual_port: int, keys: tuple[str, ...], form: str
) -> tuple[str, int, str, dict[str, str]]:
    """The host, port, path and query of a source."""
    try:
        parts = urlsplit(text)
        host, port = parts.hostname or "", parts.port
    except ValueError:
        raise InputError(f"{quoted(text)} has no valid address and port.", form) from None
    if host == NO_ADDRESS.lower():
        fix = f"Replace {NO_ADDRESS} with it, or draft the map again with --address."
        raise InputError("the device's IP address has not been filled in.", fix)
    octets = host.split(".")
    numeric = all(re.fullmatch(r"\d{1,9}", octet) for octet in octets)
    bad_number = numeric and (len(octets) != 4 or max(map(int, octets)) > 255)
    if not re.fullmatch(r"[\w.:-]+", host) or bad_number or port == 0 or "@" in parts.netloc:
        raise InputError(f"{quoted(text)} has no valid address and port.", form)
    pairs = [(key.lower(), value) for key, value in parse_qsl(parts.query, keep_blank_values=True)]
    query = dict(pairs)
    if query.keys() - set(keys) or len(query) < len(pairs) or parts.fragment:
        fix = f'After "?" it can have, once each: {", ".join(keys)}.'
        raise InputError(f"the end of {quoted(text, 200)} is not understood.", fix)
    return host, port or usual_port, parts.path.rstrip("/"), query


def _whole(text: str, what: str, low: int, high: int) -> int:
    if not (re.fullmatch(r"[0-9]{1,9}", text) and low <= int(text) <= high):
        cause = f"{quoted(text)} is not a possible {what}."
        raise InputError(cause, f"Write a whole number from {low} to {high}.")
    return int(text)
