"""A person's decisions: the journal that makes them durable, and the overlay that applies them."""
