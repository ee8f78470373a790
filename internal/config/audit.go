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
		{Audit, "against", text(&a.Against, "url"), "a target of replay, to compare in place of the topics"},
		{Audit, "repair", toggle(&a.Repair), "have the pipeline publish the keys that differ again"},
		{Audit, "max-keys", count(&a.MaxKeys, 0, mostKeys), "most keys listed for each table; all are counted"},
		{Audit, "lag-timeout", duration(&a.LagTimeout), "how long to wait for a pipeline or replay that makes no progress"},
	}
}
