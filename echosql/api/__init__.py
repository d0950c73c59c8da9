"""The Python interface: what the commands do, without parsing or printing."""
