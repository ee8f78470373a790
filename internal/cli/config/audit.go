package config

import "time"

// AuditSettings are those of the audit command.
type AuditSettings struct {
	Against    string
	Repair     bool
	MaxKeys    int
	LagTimeout time.Duration
}

func (s *Settings) auditSettings() []setting {
	const mostKeys = 100_000
	a := &s.Audit
	a.MaxKeys, a.LagTimeout = 100, 3*time.Minute
	return []setting{
		{Audit, "against", text(&a.Against, "url"), "replay target to compare with the source, as sqlserver://..., postgres://..., sqlite:PATH or delta:PATH-OR-URL (default: the topics)"},
		{Audit, "repair", toggle(&a.Repair), "ask the pipeline to publish again each key that differs"},
		{Audit, "max-keys", count(&a.MaxKeys, 0, mostKeys), "most differing keys to list for each table; the counts and --repair cover all of them"},
		{Audit, "lag-timeout", duration(&a.LagTimeout), "how long to wait for a pipeline or replay that is behind and makes no progress"},
	}
}
