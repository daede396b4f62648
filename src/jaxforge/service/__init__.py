"""Programs that stay running: the channel's HTTP server, and the Temporal worker."""
