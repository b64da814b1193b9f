"""The encrypted store: intake, decisions and outboxes."""
