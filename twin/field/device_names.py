"""Which device a source is read from."""

from __future__ import annotations

from twin.mapping.sources import (
    BacnetSource,
    ModbusSource,
    MqttSource,
    PrometheusSource,
    RedfishSource,
    Source,
)


def device_of(source: Source) -> str:
    """The name of the device that a live source is read from, which is how the source begins."""
    if isinstance(source, BacnetSource):
        beyond = f"?network={source.network}&mac={source.mac.hex()}" if source.mac else ""
        return f"bacnet://{source.host}:{source.port}/{source.device}{beyond}"
    if isinstance(source, ModbusSource):
        if source.serial:
            return f"modbus://serial/{source.unit}?port={source.serial.port}"
        return f"modbus://{source.host}:{source.port}/{source.unit}" + "?framing=rtu" * source.rtu
    if isinstance(source, RedfishSource):
        return f"redfish://{source.host}:{source.port}"
    if isinstance(source, MqttSource):
        return f"mqtt://{source.broker.host}:{source.broker.port}"
    assert isinstance(source, PrometheusSource)
    return f"prometheus://{source.host}:{source.port}"
