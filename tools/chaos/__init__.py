"""Random requests against random failures. `scripts/chaos` runs it."""
