package lookup

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/offsets"
)

// mayHaveRemoved reports whether some topics' settings let Kafka remove a record that was published
// at a time. It says yes if the login may not read them.
func (p *Pipeline) mayHaveRemoved(ctx context.Context, topics []string, published time.Time) bool {
	const policy, history, retention, size = "cleanup.policy", "min.compaction.lag.ms", "retention.ms", "retention.bytes"
	all := kafka.ReachableConfigs(ctx, p.Client, topics, []string{policy, history, retention, size})
	return slices.ContainsFunc(topics, func(topic string) bool {
		configs := all[topic]
		outlived := func(setting string) bool {
			millis, _ := strconv.ParseInt(configs[setting], 10, 64) // zero is the cautious value
			return millis >= 0 && time.Since(published).Milliseconds() >= millis
		}
		compacted := strings.Contains(configs[policy], "compact") && outlived(history)
		expired := configs[policy] != "compact" && (outlived(retention) || configs[size] != "-1")
		return compacted || expired
	})
}

// isStopped reports whether a table's changes do not flow.
func isStopped(table *offsets.Table) bool {
	return table.Deselected || table.Paused || table.Unstarted || table.Hold != nil && !table.Hold.Load
}

// omissionsOf names the settings that keep some of a table's changes out of its topic.
func omissionsOf(table *offsets.Table) (notes []string) {
	if table.Where != "" {
		notes = append(notes, table.Name+" has a filter, and only the rows that match it are published")
	}
	dropsDeletes := slices.ContainsFunc(table.Revisions, func(r offsets.Revision) bool { return r.Format.Flatten.Deletes == "drop" })
	if len(table.Skipped) > 0 || dropsDeletes {
		notes = append(notes, table.Name+" is set to leave some kinds of change out of its topic")
	}
	return notes
}

// someOf names the first few tables.
func someOf(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
