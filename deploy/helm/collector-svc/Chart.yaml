apiVersion: v2
name: collector-svc
description: Gateways, a ledger and a console for the traces of LLM applications
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.29.0-0"
