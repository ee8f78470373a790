package config

import (
	"time"

	"github.com/ctcast/ctcast/internal/kafka"
)

// GroupSettings say how copies of run share their pipelines.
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
		{Run, "group", &scalar[string]{&g.Name, "name", name, asIs}, "share the pipelines with the other copies of this Kafka group"},
		{Run, "group-timeout", &scalar[time.Duration]{&g.Timeout, "duration", timeout, formatDuration}, "how long a copy may be silent before others take its pipelines"},
	}
}
