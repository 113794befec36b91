"""The kinds of event. To add one, write its module and list it in `catalogue.py`."""
