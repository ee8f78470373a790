package config

import (
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/source"
)

// replayToKey keeps replay's --to apart from that of `offsets set`.
const replayToKey = "replay-to"

// ReplaySettings are those of the replay command.
type ReplaySettings struct {
	To, Password     string
	Naming           target.Naming
	Rebuild, History bool
	AsOf             AsOf
	BatchEvents      int
	Interval         time.Duration
}

// AsOf is a time or a commit. The zero AsOf is neither.
type AsOf struct {
	Time   time.Time
	Commit source.Position
}

func (s *Settings) replaySettings() []setting {
	r := &s.Replay
	r.BatchEvents = 200_000
	return []setting{
		{Replay, replayToKey, text(&r.To, "url"), "target database or Delta Lake to write to, as sqlserver://..., postgres://..., sqlite:PATH or delta:PATH-OR-URL"},
		{Replay, "rebuild", toggle(&r.Rebuild), "empty the target's tables and replay from the start"},
		{Replay, "history", toggle(&r.History), "keep every version of each row, with the times between which it was valid"},
		{Replay, "as-of", asOf(&r.AsOf), "rebuild the tables as they were at a time or LSN, and exit"},
		{Replay, "batch-events", count(&r.BatchEvents, 1, math.MaxInt32), "approximate number of events in one transaction of the target"},
		{Replay, "batch-interval", durationOrZero(&r.Interval), "pause between batches once replay has caught up; 0 leaves the pause to the kind of target"},
		{Naming, "target-password", secret(&r.Password), "password of a SQL Server or PostgreSQL target; replaces one in its URL"},
		{Naming, "target-schema", namePattern(&r.Naming.Schema), "schema of the target's tables, in which {schema} and {table} stand for the source's names (default: {schema})"},
		{Naming, "target-table", namePattern(&r.Naming.Table), "name of each table in the target, in which {schema} and {table} stand for the source's names (default: {table})"},
	}
}

func namePattern(pattern *string) pflag.Value {
	parse := func(text string) (string, error) {
		if strings.ContainsAny(strings.NewReplacer("{schema}", "", "{table}", "").Replace(text), "{}") {
			return "", unexpected(text, "a name whose only braces are those of {schema} and {table}")
		}
		return text, nil
	}
	return &scalar[string]{pattern, "pattern", parse, asIs}
}

// lsnForm is long enough not to take a year or a date without dashes for an LSN.
var lsnForm = regexp.MustCompile(`^(?i)(0x)?[0-9a-f:]{16,}$`)

func asOf(point *AsOf) pflag.Value {
	parse := func(text string) (AsOf, error) {
		if commit, err := source.ParsePosition(text); err == nil && lsnForm.MatchString(text) {
			return AsOf{Commit: commit}, nil
		}
		start, err := parseStart(text)
		if err != nil || start.Since.IsZero() || start.Since.After(time.Now()) {
			return AsOf{}, unexpected(text, "a past time such as 2026-03-01T09:00:00Z, an age such as 15m, or an LSN such as 0000002a:00000b58:0003")
		}
		return AsOf{Time: start.Since}, nil
	}
	return &scalar[AsOf]{point, "point", parse, func(p AsOf) string {
		switch {
		case !p.Commit.IsZero():
			return p.Commit.String()
		case !p.Time.IsZero():
			return p.Time.Format(time.RFC3339Nano)
		default:
			return ""
		}
	}}
}
