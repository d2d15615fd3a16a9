"""Hugging Face's speech models, to recognise with and to fine-tune."""
