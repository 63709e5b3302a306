"""`cuelight demo`: a real server, an example home, and simulated devices."""
