"""Finding the reports in a body: their form, their route, their time, and where they can be cut apart."""
