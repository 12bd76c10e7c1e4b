"""The checks that `./dev lint` runs beside the standard tools."""
