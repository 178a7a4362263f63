apiVersion: v2
name: thinktap
description: A proxy that watches reasoning models for runaway, rationalization and divergence
type: application
version: 0.1.0
appVersion: "0.1.0"
