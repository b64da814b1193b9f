"""OTLP's protobuf and JSON encodings."""
