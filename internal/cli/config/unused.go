package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// The kinds of source, as messages name them.
const (
	sqlServerSource = "SQL Server's own change tables"
	db2Source       = "Db2"
	openEdgeSource  = "OpenEdge"
	qlikSource      = "--source-kind qlik"
	qlikFileSource  = "Qlik Replicate's files"
)

func (s *Settings) kindOfSource() string {
	switch scheme := s.Source.Scheme(); {
	case s.ReadsQlikFiles():
		return qlikFileSource
	case s.SourceKind == QlikKind:
		return qlikSource
	case scheme == "db2":
		return db2Source
	case scheme == "openedge":
		return openEdgeSource
	}
	return sqlServerSource
}

// sourcesOf returns the kinds of source that heed a setting, or nil if all do.
func sourcesOf(key string) []string {
	switch family, _, _ := strings.Cut(key, "-"); {
	case key == "manage-capture", key == "source-decoder":
		return []string{sqlServerSource}
	case key == "source-timezone":
		return []string{sqlServerSource, db2Source}
	case key == "monitoring":
		return []string{sqlServerSource, openEdgeSource}
	case family == "db2":
		return []string{db2Source}
	case family == "openedge":
		return []string{openEdgeSource}
	case strings.HasPrefix(key, "qlik-csv-"), key == "qlik-header-columns":
		return []string{qlikFileSource}
	case family == "qlik":
		return []string{qlikSource, qlikFileSource}
	}
	return nil
}

// refuseForeign refuses a setting of the command that belongs to another kind of source.
// A setting that several pipelines share need suit only one of them.
func (s *Settings) refuseForeign(flags *pflag.FlagSet) error {
	for i, standard := range New().table {
		sources, flag := sourcesOf(standard.key), flags.Lookup(standard.flagName())
		if sources == nil || flag == nil || flag.Hidden {
			continue
		}
		given := slices.DeleteFunc(slices.Clone(s.Pipelines()), func(p *Settings) bool {
			return p.Source.URL == "" || p.table[i].value.String() == standard.value.String()
		})
		heeds := func(p *Settings) bool { return slices.Contains(sources, p.kindOfSource()) }
		if len(given) > 0 && !slices.ContainsFunc(given, heeds) {
			return fmt.Errorf("--%s is only for %s; leave it out", standard.flagName(), strings.Join(sources, " and "))
		}
	}
	return nil
}

// dependency is a flag that does nothing unless another setting allows.
type dependency struct {
	key, on string
	met     func(*Settings) bool
	// remedy follows "it has no effect" in the error, if the remedy is not simply to give the other setting.
	remedy string
}

func dependencies() []dependency {
	hasLogin := func(target string) bool {
		scheme, _, _ := strings.Cut(strings.ToLower(target), ":")
		return target != "" && scheme != "sqlite" && scheme != "delta"
	}
	const needsLogin = "but on a SQL Server or PostgreSQL target; leave it out"
	flattens := func(s *Settings) bool { return s.Pipeline.Format.Flatten.Enabled }
	hasTarget := func(s *Settings) bool { return s.Audit.Against != "" }
	return []dependency{
		{key: "purge-margin", on: "purge", met: func(s *Settings) bool { return s.Pipeline.Purge }},
		{key: "catch-up-timeout", on: "until-caught-up", met: func(s *Settings) bool { return s.Pipeline.UntilCaughtUp }},
		{key: "group-timeout", on: "group", met: func(s *Settings) bool { return s.Group.Name != "" }},
		{key: "stuck-after", on: "listen", met: func(s *Settings) bool { return s.Monitor.Listen != "" }},
		{key: "flatten-field-prefix", on: "flatten", met: flattens},
		{key: "flatten-header-prefix", on: "flatten", met: flattens},
		{key: "transaction-topic", on: "transaction-metadata", met: func(s *Settings) bool { return s.Pipeline.Format.Debezium.Transactions }},
		{key: "heartbeat-topic", on: "heartbeat-interval", met: func(s *Settings) bool { return s.Pipeline.Format.Debezium.Heartbeat > 0 }},
		{key: "target-schema", on: "against", met: hasTarget},
		{key: "target-table", on: "against", met: hasTarget},
		{key: "target-password", on: "against", met: func(s *Settings) bool { return hasLogin(s.Audit.Against) }, remedy: needsLogin},
		{key: "target-password", on: "to", met: func(s *Settings) bool { return s.Replay.To == "" || hasLogin(s.Replay.To) }, remedy: needsLogin},
		{key: "offsets-topic", on: "offsets-file", met: func(s *Settings) bool { return s.Import.OffsetsFile == "" },
			remedy: "with --offsets-file; leave out one"},
	}
}

// refuseIdle refuses a flag that would do nothing. It spares variables and the
// file, which also serve other commands and other runs.
func (s *Settings) refuseIdle(flags *pflag.FlagSet) error {
	for _, d := range dependencies() {
		given := s.flagTexts[d.key] != nil || s.flagTexts[d.key+fileSuffix] != nil
		if !given || flags.Lookup(d.on) == nil || slices.ContainsFunc(s.Pipelines(), d.met) {
			continue
		}
		if d.remedy == "" {
			d.remedy = "without --" + d.on + "; add that, or leave it out"
		}
		return fmt.Errorf("--%s has no effect %s", d.key, d.remedy)
	}
	return nil
}
