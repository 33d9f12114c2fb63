"""Claude Code's hooks. Each event is a new process, so all that lasts between two of them is in the record."""
