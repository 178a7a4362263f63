"""The messages and stubs of our gRPC services, generated from protos/thinktap/v1."""
