"""From events to alerts, and their delivery to Alertmanager and to webhooks."""
