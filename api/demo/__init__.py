"""`fleetgauge serve --demo`: a simulated fleet on a database that is thrown away."""
