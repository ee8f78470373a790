package cli

import (
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/cli/progress"
)

func (a *app) logger(out io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: a.settings.LogLevel}
	if !a.logsJSON() {
		return slog.New(slog.NewTextHandler(out, options))
	}
	// A duration would be a bare number of nanoseconds.
	options.ReplaceAttr = func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Value.Kind() == slog.KindDuration {
			attr.Value = slog.StringValue(attr.Value.String())
		}
		return attr
	}
	return slog.New(slog.NewJSONHandler(out, options))
}

// logsJSON looks at the arguments and the environment itself, since a fault in
// another setting may have kept this one from being read.
func (a *app) logsJSON() bool {
	for i, arg := range slices.Backward(a.Args) {
		name, value, joined := strings.Cut(arg, "=")
		if !strings.EqualFold(strings.ReplaceAll(name, "_", "-"), "--log-format") {
			continue
		}
		if !joined && i+1 < len(a.Args) {
			value = a.Args[i+1]
		}
		return strings.EqualFold(value, "json")
	}
	for _, variable := range a.Environ {
		if value, _ := strings.CutPrefix(variable, "CTCAST_LOG_FORMAT="); value != variable && value != "" {
			return strings.EqualFold(strings.TrimSpace(value), "json")
		}
	}
	return a.settings.Monitor.JSONLogs
}

// logFailure reports whether it has logged the failure that ends a command.
func (a *app) logFailure(message string, code int) bool {
	if !a.logsJSON() {
		return false
	}
	a.logger(a.Stderr).Error(message, "exit_code", code)
	return true
}

// startProgress draws no bars among JSON lines, even on a terminal.
func (a *app) startProgress(message string) *progress.Display {
	if a.logsJSON() {
		return progress.Start(a.Stderr, message, a.logger)
	}
	return progress.Start(a.raw.Stderr, message, func(out io.Writer) *slog.Logger { return a.logger(&escaper{out: out}) })
}
