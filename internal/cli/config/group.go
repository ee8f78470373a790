package config

import (
	"time"

	"github.com/ctcast/ctcast/internal/client/kafka"
)

// GroupSettings say how the processes of a group share their pipelines.
type GroupSettings struct {
	Name    string
	Timeout time.Duration
}

func (s *Settings) groupSettings() []setting {
	g := &s.Group
	g.Timeout = 10 * time.Second
	name := func(text string) (string, error) {
		if kafka.CheckTopicName(text) != nil {
			return "", unexpected(text, "at most 249 letters, digits, '.', '_' and '-'")
		}
		return text, nil
	}
	timeout := func(text string) (time.Duration, error) {
		d, ok := parseDuration(text)
		if !ok || d < time.Second || d > time.Hour {
			return 0, unexpected(text, "a duration from 1s to 1h")
		}
		return d, nil
	}
	return []setting{
		{Run, "group", &scalar[string]{&g.Name, "name", name, asIs}, "Kafka group through which several ctcast processes share the pipelines and fail over"},
		{Run, "group-timeout", &scalar[time.Duration]{&g.Timeout, "duration", timeout, formatDuration}, "how long a process of a --group may be silent before the others run its pipelines; brokers refuse less than their group.min.session.timeout.ms, usually 6s"},
	}
}
