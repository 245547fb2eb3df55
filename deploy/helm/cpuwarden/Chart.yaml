apiVersion: v2
name: cpuwarden
description: Exclusive CPUs for containers, kept exclusive
type: application
version: 0.2.0
appVersion: 0.2.0
annotations:
  artifacthub.io/license: Apache-2.0
