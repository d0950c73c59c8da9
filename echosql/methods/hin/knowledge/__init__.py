"""Knowledge bases, and the parser that grounds text in them."""
