"""What is known of the classes apart from their documents: names and hierarchy."""
