"""Reading and writing files with care: whole, in any released format, and never over a user's."""
