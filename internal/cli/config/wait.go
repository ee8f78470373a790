package config

import "time"

// WaitSettings are those of the wait command.
type WaitSettings struct {
	ConsumerGroup string
	Timeout       time.Duration
}

func (s *Settings) waitSettings() []setting {
	w := &s.WaitFor
	w.Timeout = 10 * time.Minute
	return []setting{
		{Wait, "consumer-group", text(&w.ConsumerGroup, "name"), "Kafka consumer group that must also have consumed the changes, and committed its offsets"},
		{Wait, "timeout", durationOrZero(&w.Timeout), "how long to wait in all before exiting with 3; 0 waits without a limit"},
	}
}
