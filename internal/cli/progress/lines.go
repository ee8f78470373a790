package progress

import (
	"context"
	"log/slog"
)

// logLines logs each load that has moved since it was last shown.
type logLines struct {
	logger  *slog.Logger
	message string
	logged  map[string]int64
}

func (v *logLines) show(loads []load) {
	logged := make(map[string]int64, len(loads))
	for _, l := range loads {
		logged[l.label()] = l.Rows
		if l.Rows == v.logged[l.label()] {
			continue
		}
		var attributes []slog.Attr
		if l.pipeline != "" {
			attributes = append(attributes, slog.String("pipeline", l.pipeline))
		}
		attributes = append(attributes, slog.String("table", l.Table), slog.Int64("rows", l.Rows))
		if l.Estimate > l.Rows {
			attributes = append(attributes, slog.Int64("estimate", l.Estimate), slog.Int64("percent", l.percent()))
		}
		if left, known := l.timeLeft(); known {
			attributes = append(attributes, slog.Int64("rows_per_second", int64(l.rate())), slog.Duration("left", left))
		}
		v.logger.LogAttrs(context.Background(), slog.LevelInfo, v.message, attributes...)
	}
	v.logged = logged
}
