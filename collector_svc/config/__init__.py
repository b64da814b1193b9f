"""The config file as a whole. Apart from `service`, each section is defined beside its code."""
