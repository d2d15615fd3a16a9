"""The first stage: what a corpus's files hold. A reader decides no roles and drops no copies."""
