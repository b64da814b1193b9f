"""What people ask of the pipeline: of a running service in `live`, and of files and configs in the rest."""
