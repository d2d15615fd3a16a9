"""The one way in for speech: ``loading.py`` has files read, identified, split and audited."""
