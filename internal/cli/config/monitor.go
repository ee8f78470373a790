package config

import (
	"math"
	"net"
	"strconv"
	"time"
)

// MonitorSettings say how people and programs watch ctcast.
type MonitorSettings struct {
	JSONLogs   bool
	Listen     string
	StuckAfter time.Duration
	Watch      bool
	Problems   bool
	UIPort     int
}

// uiPortKey is not plain "port", as Kubernetes sets CTCAST_PORT wherever a service is named ctcast.
const uiPortKey = "ui-port"

func (s *Settings) monitorSettings() []setting {
	m := &s.Monitor
	m.StuckAfter = 10 * time.Minute
	return []setting{
		{Common, "log-format", either(&m.JSONLogs, "text", "json"), "format of logs and errors; json writes one object a line"},
		{Run, "listen", &scalar[string]{&m.Listen, "address", listenAddress, asIs}, "serve an overview, /metrics, /healthz and /readyz at host:port, or at :port on all addresses (default: off)"},
		{Run, "stuck-after", duration(&m.StuckAfter), "how long a pipeline may spend on one step of its work before /healthz fails; keep it well above --source-timeout"},
		{Run, "status-interval", duration(&s.Pipeline.StatusInterval), "how often a pipeline checks the source's health and writes its status to Kafka"},
		{UI, uiPortKey, count(&m.UIPort, 0, math.MaxUint16), "port of the console, which listens only on 127.0.0.1 (default: any free port)"},
		{Status, "watch", toggle(&m.Watch), "show the status again every two seconds, until stopped"},
		{Status, "problems", toggle(&m.Problems), "show only the pipelines and tables that need attention"},
	}
}

func listenAddress(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	_, port, err := net.SplitHostPort(text)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		return "", unexpected(text, "host:port, such as 127.0.0.1:9464, or :9464 for all of this machine's addresses")
	}
	return text, nil
}
