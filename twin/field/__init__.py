"""Reading a real building. Nothing in this package can write to one."""
