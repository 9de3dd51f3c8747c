"""What `pcsdk info` finds out about a set-up, and makes of it."""
