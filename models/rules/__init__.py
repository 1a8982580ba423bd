"""The rules that turn records into answers, as pure functions."""
