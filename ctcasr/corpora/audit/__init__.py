"""The fourth stage: the faults that would spoil a model or its figures."""
