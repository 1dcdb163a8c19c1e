"""What an operator deals with: settings, logs, metrics, probes, retention and backups."""
