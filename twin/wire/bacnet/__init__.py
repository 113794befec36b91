"""A BACnet/IP router with a device for each plant and each row behind it (ASHRAE 135).

    link.py          datagrams, broadcasts and the BBMD (Annex J)
    network.py       routing (clause 6)
    transactions.py  segments, retries and invoke ids (clause 5)
    server.py        which service each request is, and discovery
    objects.py, reading.py, writing.py, cov.py    the objects, and the services on them
    tags.py          the encoding (clause 20)

bacpypes3 gives the enumerations and encodes the values that seldom change. Its own stack is not
used: it needs an object for each point, and a core for a few thousand points a second.
"""
