"""The services that list alarms, acknowledge them, and add or remove their recipients."""

from __future__ import annotations

import glob
from typing import Any

from bacpypes3.apdu import (
    AcknowledgeAlarmRequest,
    AddListElementRequest,
    ChangeListError,
    GetEventInformationACK,
    GetEventInformationRequest,
)
from bacpypes3.basetypes import EventState, GetEventInformationEventSummary

from twin.live.access import Origin
from twin.wire.addresses import Device
from twin.wire.bacnet.encoding import Failure, decode, encode, inside
from twin.wire.bacnet.objects import EVENT_ENABLE, Objects
from twin.wire.bacnet.reading import value_of
from twin.wire.bacnet.transactions import LONGEST_APDU, Request

# The octets of one alarm in a list of them, and of the rest of that answer.
_SUMMARY, _REST = 61, 7
_TRANSITIONS = {EventState.offnormal: 0, EventState.normal: 2}


def list_events(objects: Objects, device: Device, request: Request) -> bytes:
    """GetEventInformation: a page of those of the console's alarms that this device has."""
    last = decode(GetEventInformationRequest, request.body).lastReceivedObjectIdentifier
    if last is not None:
        objects.slot(device, int(last))
    listed = sorted(
        (identifier, slot)
        for slot in objects.live.alarms.standing
        if objects.addresses.holder(slot) == device
        and (identifier := objects.identifiers.item(slot)) > (-1 if last is None else int(last))
    )
    most, events = max(1, (min(request.room, LONGEST_APDU) - _REST) // _SUMMARY), objects.events
    summaries = [
        GetEventInformationEventSummary(
            objectIdentifier=identifier,
            eventState="offnormal" if events.is_active(slot) else "normal",
            acknowledgedTransitions=events.acknowledged(slot),
            eventTimeStamps=events.stamps(slot),
            notifyType="alarm",
            eventEnable=EVENT_ENABLE,
            eventPriorities=[events.class_of(slot).priority] * 3,
        )
        for identifier, slot in listed[:most]
    ]
    more = len(listed) > most
    return encode(GetEventInformationACK(listOfEventSummaries=summaries, moreEvents=more))


def acknowledge(objects: Objects, device: Device, request: Request) -> None:
    """AcknowledgeAlarm. Its time stamp must be the latest, so it hides no later alarm."""
    asked, live = decode(AcknowledgeAlarmRequest, request.body), objects.live
    slot = objects.slot(device, int(asked.eventObjectIdentifier))
    if slot is None or live.directory.block(slot) not in live.directory.alarms:
        raise Failure("object", "noAlarmConfigured")
    origin = Origin("bacnet", str(request.station)).signed(str(asked.acknowledgmentSource))
    name = live.directory.name(slot)
    if not (request.is_from(objects.writers) or request.is_from(objects.recipients.named_hosts)):
        live.note_refusal(origin, "acknowledge", name, "this source may not acknowledge alarms")
        raise Failure("services", "serviceRequestDenied")
    if (which := _TRANSITIONS.get(int(asked.eventStateAcknowledged))) is None:
        raise Failure("services", "invalidEventState")
    if _moment(asked.timeStamp) != _moment(objects.events.stamps(slot)[which]):
        raise Failure("services", "invalidTimeStamp")
    if asked.eventStateAcknowledged == EventState.offnormal:
        live.acknowledge(glob.escape(name), origin)


def _moment(stamp: Any) -> tuple[int, ...]:
    """Less the day of the week, which some workstations work out afresh or leave unspecified."""
    return () if (when := stamp.dateTime) is None else (*when.date[:3], *when.time)


def change_list(objects: Objects, device: Device, request: Request, how: str) -> None:
    """AddListElement or RemoveListElement, whose requests have one form."""
    asked = decode(AddListElementRequest, request.body)
    identifier, number = int(asked.objectIdentifier), int(asked.propertyIdentifier)
    try:
        value_of(objects.find(device, identifier), number, asked.propertyArrayIndex)
        if not objects.recipients.is_list(identifier, number):
            raise Failure("property", "writeAccessDenied")
        objects.recipients.change(identifier, inside(asked.listOfElements.tagList, 3), request, how)
    except Failure as failure:
        objects.note_refusal(device, request, identifier, number, failure)
        error = ChangeListError(service_choice=request.service, firstFailedElementNumber=0)
        error.errorType = failure.error
        failure.encoded = encode(error)
        raise
