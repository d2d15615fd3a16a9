"""Tables as people and other toolkits save them."""
