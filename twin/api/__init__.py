"""The Python interface, which `twin` exports."""
