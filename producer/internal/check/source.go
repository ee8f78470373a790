package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

func (c *checker) inspectSource(ctx context.Context, selected []*candidate) {
	if !c.reached {
		return
	}
	if c.listed {
		c.checkSequences(ctx, selected)
		c.checkHealth(ctx, slices.DeleteFunc(slices.Clone(selected), func(k *candidate) bool { return k.previewed }))
	}
	inspector, ok := c.pipeline.Source.(source.Inspector)
	if !ok {
		return
	}
	inspection := source.Inspection{Needs: c.opts.Needs}
	for _, k := range selected {
		table := *k.Table.Origin()
		table.Captures = []source.Capture{k.narrowed()}
		inspection.Tables = append(inspection.Tables, table)
		if k.Table.Load().State() != tables.NoLoad {
			inspection.Loading = append(inspection.Loading, table.ID)
		}
	}
	findings, err := inspector.Inspect(ctx, inspection)
	for _, finding := range findings {
		c.report.add(finding)
	}
	if err != nil {
		c.report.fail(sourceCheck, "", err)
	}
}

// narrowed lacks the columns that the settings keep out, even if the settings are faulty.
func (k *candidate) narrowed() source.Capture {
	if k.readable != nil {
		return k.readable.Capture
	}
	return feed.Narrowed(k.Capture, k.Table.Settings())
}

// checkSequences finds the gaps of a source that shows them only when it is polled.
func (c *checker) checkSequences(ctx context.Context, selected []*candidate) {
	sequences, ok := c.pipeline.Source.(source.Sequences)
	if !ok {
		return
	}
	var polled []*tables.Table
	var cursors []source.Cursor
	for _, k := range selected {
		if t := k.Table; t.Stream().State() == tables.Streaming {
			polled, cursors = append(polled, t), append(cursors, t.Cursor())
		}
	}
	bounds, err := sequences.Bounds(ctx, cursors)
	if err != nil {
		c.report.fail(sourceCheck, "", err)
	}
	for i, bound := range bounds {
		if bound.Fault != nil && !source.Retriable(bound.Fault) {
			c.report.hold(polled[i], bound.Fault)
		}
	}
}

// checkHealth asks whether capture runs, and how long each table could wait.
func (c *checker) checkHealth(ctx context.Context, selected []*candidate) {
	checker, ok := c.pipeline.Source.(source.HealthChecker)
	if !ok || len(selected) == 0 {
		return
	}
	newest, _, err := c.pipeline.Order.Newest(ctx)
	if err != nil {
		c.report.fail(captureCheck, "", err)
		return
	}
	var cursors []source.Cursor
	var names []string
	for _, k := range selected {
		cursor := k.Table.CursorIn(k.Capture)
		if k.Table.Record().Unstarted {
			if !k.Capture.Covers(newest) {
				continue
			}
			cursor.After = newest
		}
		cursors, names = append(cursors, cursor), append(names, k.Table.Name())
	}
	health, err := checker.Health(ctx, cursors)
	if err != nil {
		c.report.fail(captureCheck, "", err)
		return
	}
	switch health.Capture {
	case source.CaptureStalled:
		c.report.problem(captureCheck, "", health.Reason, "")
	case source.CaptureRunning:
		c.report.pass(captureCheck, "commits are reaching the change tables")
	case source.CaptureUnknown:
		c.report.skip(captureCheck, health.Reason, "")
	}
	for _, unchecked := range health.Unchecked {
		c.report.skip(captureCheck, "not checked: "+unchecked, "")
	}
	c.checkRetention(names, health.Backlogs)
}

func (c *checker) checkRetention(names []string, backlogs []source.Backlog) {
	const comfortable = 24 * time.Hour
	var least *time.Duration
	var table string
	for i, backlog := range backlogs {
		if left := backlog.TimeLeft; left != nil && (least == nil || *left < *least) {
			least, table = left, names[i]
		}
	}
	if least == nil {
		return
	}
	left := max(0, *least).Round(time.Minute)
	if left < comfortable {
		c.report.warn(retentionCheck, table, fmt.Sprintf("cleanup can remove changes that have not been published after a stop of %s", inWords(left)),
			"keep changes for longer than any outage or hold; `ctcast setup-sql` shows how")
	}
	c.report.pass(retentionCheck, "the pipeline could stop for %s before cleanup removes changes that it has not published", inWords(left))
}

// inWords writes whole minutes as people say them, such as "2 days 23 hours 59 minutes".
func inWords(d time.Duration) string {
	minutes := int(d / time.Minute)
	var parts []string
	for _, unit := range []struct {
		name  string
		count int
	}{{"day", minutes / (24 * 60)}, {"hour", minutes / 60 % 24}, {"minute", minutes % 60}} {
		if unit.count > 0 {
			parts = append(parts, english.Plural(unit.count, unit.name, ""))
		}
	}
	return cmp.Or(strings.Join(parts, " "), "less than a minute")
}
