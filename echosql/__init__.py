"""Sort text into large taxonomies, with a model that you can query, explain and correct."""
