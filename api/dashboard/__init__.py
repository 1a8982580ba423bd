"""The dashboard's page and files."""
