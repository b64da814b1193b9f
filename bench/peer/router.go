//go:build router

// What the Kubernetes router needs. The benchmark leaves it out, or it would count against the Collector's memory.
package main

import (
	"github.com/open-telemetry/opentelemetry-collector-contrib/exporter/loadbalancingexporter"
	"github.com/open-telemetry/opentelemetry-collector-contrib/processor/transformprocessor"
)

func init() {
	exporters = append(exporters, loadbalancingexporter.NewFactory())
	processors = append(processors, transformprocessor.NewFactory())
}
