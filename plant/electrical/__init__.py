"""The one-line: the utility, generators, transfer switch, UPSs and panels."""
