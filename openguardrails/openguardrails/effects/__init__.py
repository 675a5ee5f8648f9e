"""What an action would do, whatever tool or language it is written in. Read it as `event.effects`."""
