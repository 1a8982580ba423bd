"""gunicorn, its worker and their connections."""
