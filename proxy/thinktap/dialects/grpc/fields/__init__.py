"""The fields that we read of other people's messages, generated from the same path in protos/.

Their protobuf package is our own, so a maker's stubs can be loaded in the same process.
"""
