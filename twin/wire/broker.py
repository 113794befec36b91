"""How to reach an MQTT broker, and how to read a value of DSX Exchange. Nothing here publishes."""

from __future__ import annotations

import asyncio
import json
import math
import os
import ssl
from typing import Any

import aiomqtt

from plant.base.errors import InputError
from twin.live.access import OutOfRange
from twin.mapping.sources import Broker

# The contract's [s]: between repeats of a value, and between heartbeats.
REPEAT, HEARTBEAT = 100.0, 10.0
# Heartbeats in a row that must be missed before their sender is taken to have stopped.
MISSED_BEATS = 3
# A subscription's code is this, or more, if it is refused.
REFUSED = 0x80


def tls_context(broker: Broker) -> ssl.SSLContext | None:
    """With the certificates that the environment names. None if the broker is not on TLS."""
    trusted, own = os.environ.get("TWIN_MQTT_CA"), os.environ.get("TWIN_MQTT_CERT")
    if not broker.secure:
        return None
    try:
        context = ssl.create_default_context(cafile=trusted or None)
    except OSError:
        fix = "Name a PEM file of the certificates to trust."
        raise InputError("it cannot be read as certificates.", fix, "TWIN_MQTT_CA") from None
    try:
        if own:  # with no password given, OpenSSL would wait for one at the terminal
            context.load_cert_chain(own, os.environ.get("TWIN_MQTT_KEY") or None, password="")
    except OSError:
        fix = "Name a PEM certificate, and in TWIN_MQTT_KEY its key, with no passphrase."
        raise InputError("it cannot be used as a certificate.", fix, "TWIN_MQTT_CERT") from None
    return context


def client_of(broker: Broker, keepalive: int, queue: int | None = None) -> aiomqtt.Client:
    """A client, not yet connected. It pings after `keepalive` [s], and holds `queue` messages."""
    return aiomqtt.Client(
        *(broker.host, broker.port),
        username=broker.user,
        password=os.environ.get("TWIN_MQTT_PASSWORD"),
        tls_context=tls_context(broker),
        keepalive=keepalive,
        max_queued_incoming_messages=queue,
    )


def explain(broker: Broker, error: BaseException) -> str:
    """Why there is no connection. A broker that wants a certificate only hangs up."""
    may_want_one = broker.secure and not os.environ.get("TWIN_MQTT_CERT")
    return str(error) + " (if it needs a client certificate, set TWIN_MQTT_CERT)" * may_want_one


def raise_if_cancelled() -> None:
    """Python 3.11's wait_for, which the client uses, drops a cancellation that meets the result."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError


def read_value(payload: Any) -> tuple[float, str]:
    """A message's value, and its timestamp as text. Raises OutOfRange unless it has a good one."""
    try:
        message = json.loads(payload[:1000])
        value, quality = message["value"], message["quality"]
        if value is not None and not math.isfinite(value):
            raise ValueError
    except (ValueError, TypeError, KeyError, RecursionError, OverflowError):
        raise OutOfRange("it is not {value, timestamp, quality}.") from None
    # The contract has a number, and NVIDIA's own integration sends text.
    if quality not in (1, "1"):
        raise OutOfRange(f"its quality is {quality!a:.20}, and only 1 is good.")
    if value is None:
        raise OutOfRange("its value is null.")
    return value, f"timestamp {message.get('timestamp')!a:.40}"
