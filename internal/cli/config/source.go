package config

import (
	"strings"
	"time"
)

// SourceSettings are those that every kind of source has.
type SourceSettings struct {
	URL, Password string
	TimeZone      *time.Location
	Timeout       time.Duration
	Connections   int
}

// Scheme returns the URL's scheme in lower case, or "" if it is no URL.
func (s SourceSettings) Scheme() string {
	scheme, _, isURL := strings.Cut(strings.TrimSpace(s.URL), "://")
	if !isURL {
		return ""
	}
	return strings.ToLower(scheme)
}

func (s *Settings) db2Settings() []setting {
	s.Db2ControlSchema = "ASN"
	return []setting{
		{Source, "db2-control-schema", text(&s.Db2ControlSchema, "name"), "schema of the control tables of Db2's Capture program"},
		{Source, "db2-exempt", patterns(&s.Db2Exempt), "Db2 tables to publish although they have masks or row permissions, because those hide nothing from ctcast's login"},
	}
}
