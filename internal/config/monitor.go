package config

import (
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
}

func (s *Settings) monitorSettings() []setting {
	m := &s.Monitor
	m.StuckAfter = 10 * time.Minute
	return []setting{
		{Common, "log-format", either(&m.JSONLogs, "text", "json"), "the form of logs and failures"},
		{Run, "listen", &scalar[string]{&m.Listen, "address", listenAddress, asIs}, "serve /metrics, /healthz and /readyz at host:port, or :port for all hosts"},
		{Run, "stuck-after", duration(&m.StuckAfter), "how long one step of the loop may last before /healthz fails"},
		{Run, "status-interval", duration(&s.Pipeline.StatusInterval), "how often the source's health is checked and reported"},
		{Status, "watch", toggle(&m.Watch), "keep showing it until stopped"},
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
