//go:build interop

// What only the interop tests need. The benchmark leaves it out, or it would count against the Collector's memory.
package main

import (
	"github.com/open-telemetry/opentelemetry-collector-contrib/exporter/kafkaexporter"
	"github.com/open-telemetry/opentelemetry-collector-contrib/exporter/loadbalancingexporter"
	"github.com/open-telemetry/opentelemetry-collector-contrib/processor/attributesprocessor"
	"github.com/open-telemetry/opentelemetry-collector-contrib/processor/resourceprocessor"
	"github.com/open-telemetry/opentelemetry-collector-contrib/processor/transformprocessor"
	"github.com/open-telemetry/opentelemetry-collector-contrib/receiver/kafkareceiver"
)

func init() {
	receivers = append(receivers, kafkareceiver.NewFactory())
	exporters = append(exporters, loadbalancingexporter.NewFactory(), kafkaexporter.NewFactory())
	processors = append(
		processors, transformprocessor.NewFactory(), attributesprocessor.NewFactory(), resourceprocessor.NewFactory(),
	)
}
