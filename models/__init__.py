"""Records, reply shapes and the rules over them. Pure: no I/O and no clock."""
