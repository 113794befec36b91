"""What every part uses: errors, units, keys, fluids' properties, and how to write a kernel."""
