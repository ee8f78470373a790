package track

import (
	"log/slog"
)

// Log is a logger that can also warn of something only once. Only the planner may do that.
type Log struct {
	*slog.Logger
	warned map[warning]bool
}

type warning struct{ table, message string }

// NewLog returns the log of one run.
func NewLog(logger *slog.Logger) *Log { return &Log{Logger: logger, warned: map[warning]bool{}} }

// WarnOnce logs a warning about a table, or with "" about the pipeline, unless it has done so before.
func (l *Log) WarnOnce(table, message string) {
	if l.warned[warning{table, message}] {
		return
	}
	l.warned[warning{table, message}] = true
	if table == "" {
		l.Warn(message)
	} else {
		l.Warn(message, "table", table)
	}
}
