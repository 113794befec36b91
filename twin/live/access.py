"""Who is asking, who may write, and the ways of saying no."""

from __future__ import annotations

import ipaddress
from collections.abc import Sequence
from typing import NamedTuple

from plant.base.errors import InputError, quoted

LONGEST_NAME, LONGEST_NOTE = 100, 500


class Origin(NamedTuple):
    """Where a request came from, for the audit log: ("modbus", "192.0.2.7:50312").

    `name` is the person's, and `note` is what they wrote, if they are known.
    """

    protocol: str
    source: str
    name: str = ""
    note: str = ""

    def signed(self, name: str, note: str = "") -> Origin:
        """With a name and a note, each as one line. A name that it already has is kept."""
        name, note = self.name or one_line(name), one_line(note, LONGEST_NOTE)
        return self._replace(name=name, note=note)

    def words(self) -> str:
        """For the log. The note comes last, in quotation marks, and is never reworded."""
        who, where = f"by {self.name}, " * bool(self.name), f" from {self.source}"
        note = f": “{self.note}”" * bool(self.note)
        return f"{who}over {self.protocol}{where * bool(self.source)}{note}"


def one_line(text: str, longest: int = LONGEST_NAME) -> str:
    """A person's text, with a space for whatever cannot be printed."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())[:longest]


# The protocol of the watchdog's own changes.
WATCHDOG = "watchdog"
# Ends the source of a connection that has said that it is the heartbeat's controller's.
WITH_HEARTBEAT = " with the heartbeat"


class NotWritable(InputError):
    """The point is not a command."""


class OutOfRange(InputError):
    """The value is not one that the point can take."""


class Denied(InputError):
    """This source may not write, or not at that priority."""


class Conflict(InputError):
    """It cannot be done in the present state."""


class Unknown(InputError):
    """There is no such thing."""


def is_loopback(host: str) -> bool:
    """Whether a name or an address reaches only this machine. No name is looked up."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Networks:
    """The addresses and networks that a flag names."""

    def __init__(self, named: Sequence[str] = (), flag: str = "") -> None:
        self.networks = [_network(text, flag) for text in named]

    def __contains__(self, address: object) -> bool:
        return any(ipaddress.ip_address(str(address)) in network for network in self.networks)


class Writers(Networks):
    """Who may write over BACnet and Modbus, which carry no proof of identity.

    They are those named. If none is, that is anyone while the server is on loopback, and otherwise
    nobody.
    """

    def __init__(self, host: str, named: Sequence[str]) -> None:
        super().__init__(named or ["127.0.0.0/8"] * is_loopback(host), "--allow-write")


def _network(text: str, flag: str) -> ipaddress.IPv4Network:
    try:
        return ipaddress.IPv4Network(text.strip(), strict=False)
    except ValueError:
        fix = "Write, for example, 192.0.2.7 or 192.0.2.0/24."
        cause = f"{quoted(text)} is not an IPv4 address or network."
        raise InputError(cause, fix, flag) from None
