"""The config file as a whole. Each section is defined beside the code that it sets up."""
