package producer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ctcast/ctcast/source"
)

// candidate is a selected table that has a capture to be read, or will have.
type candidate struct {
	choice
	// planned says that the capture does not exist yet.
	planned bool
	// readable is the capture's shape but for columns that cannot be read. It
	// is nil if the table has none even so.
	readable *shape
	// refused says that the table's shape has a problem.
	refused bool
}

func (c *checkup) listTables(ctx context.Context) {
	var err error
	if c.db, err = c.src.Describe(ctx); err == nil {
		c.reached = true
		c.captured, err = c.src.Tables(ctx)
		c.listed = err == nil
	} else if inspector, can := c.src.(source.Inspector); can && !passes(err) {
		// Capture may merely not be enabled yet.
		var unreached error
		c.db, _, unreached = inspector.Preview(ctx, nil)
		c.reached, c.disabled = unreached == nil, unreached == nil
	}
	if err != nil {
		c.fail(sourceCheck, "", err)
	}
	if !c.listed && !c.disabled {
		c.skip(tablesCheck, "tables with a capture, and their topics and schemas, were not checked, as they cannot be listed", "")
	}
	c.pass(sourceCheck, "database %q has capture enabled", c.db.Name)
}

// selectTables applies the settings to the tables that are captured, and to
// those that they name in vain.
func (c *checkup) selectTables(ctx context.Context) []*candidate {
	if !c.reached {
		return nil
	}
	found := c.survey(c.tables, c.captured)
	planned := c.checkPatterns(ctx, found)
	found = c.survey(c.tables, slices.Concat(c.captured, planned))
	for _, refused := range found.topicless {
		c.fail(topicsCheck, refused.table.Name, refused.cause)
	}
	for _, slip := range found.slips {
		c.warn(tablesCheck, "", slip, "")
	}
	if err := c.confirmStarts(ctx); err != nil {
		c.fail(sourceCheck, "", err)
	}
	var selected []*candidate
	for _, t := range slices.Concat(c.tables, found.added) {
		isPlanned := slices.ContainsFunc(planned, func(p source.Table) bool { return p.ID == t.SourceID })
		if c.updateSelection(t); t.Deselected || !c.listed && !isPlanned {
			continue
		}
		if capture := c.captureOf(t); capture != nil {
			selected = append(selected, &candidate{choice: choice{table: t, capture: capture}, planned: isPlanned})
			c.checkShape(selected[len(selected)-1])
		}
	}
	return selected
}

// checkPatterns returns the tables that are asked for but are yet to be captured.
func (c *checkup) checkPatterns(ctx context.Context, found survey) (planned []source.Table) {
	unmatched := c.unmatchedPatterns(found)
	if c.listed {
		for _, pattern := range unmatched {
			c.fail(tablesCheck, "", c.explainNoMatch(ctx, pattern, found))
		}
		c.checkGlobs(ctx, unmatched)
	}
	if len(c.cfg.Tables) == 0 {
		unmatched = slices.DeleteFunc(unmatched, func(pattern string) bool { return pattern == "*" })
	}
	if inspector, can := c.src.(source.Inspector); can && len(unmatched) > 0 {
		var err error
		if _, planned, err = inspector.Preview(ctx, unmatched); err != nil {
			c.fail(sourceCheck, "", err)
		} else if c.disabled {
			c.checkPlanned(unmatched, planned)
		}
	}
	return planned
}

// checkPlanned finds mistyped names while no table is captured at all.
func (c *checkup) checkPlanned(patterns []string, planned []source.Table) {
	names := make([]string, len(planned))
	for i, table := range planned {
		names[i] = table.String()
	}
	for _, pattern := range patterns {
		if len(c.db.Collation().Match(pattern, names)) == 0 {
			c.problem(tablesCheck, "", fmt.Sprintf("%q matches no table in database %q", pattern, c.db.Name),
				"write names as schema.table, and check that the login may select from the table")
		}
	}
}

// checkGlobs names the tables that a glob passes over in silence.
func (c *checkup) checkGlobs(ctx context.Context, unmatched []string) {
	enableSQL, err := c.src.Untracked(ctx)
	if err != nil {
		c.fail(sourceCheck, "", err)
	}
	untracked := slices.Sorted(maps.Keys(enableSQL))
	for _, pattern := range c.cfg.Tables {
		if !strings.Contains(pattern, "*") || slices.Contains(unmatched, pattern) {
			continue
		}
		for _, i := range c.db.Collation().Match(pattern, untracked) {
			c.warn(tablesCheck, untracked[i], fmt.Sprintf("it matches %q but is not captured, so it is not published", pattern),
				"if it should be, `ctcast setup-sql` prints the script")
		}
	}
}

// captureOf returns nil for a table that would be held before it is bound.
func (c *checkup) captureOf(t *table) (capture *source.Capture) {
	var err error
	stored := t.Hold
	if t.Position == nil && t.Unstarted {
		c.begin(t)
	}
	if !t.Unstarted || t.origin == nil {
		capture, err = c.chooseCapture(t, horizon{})
	}
	if capture == nil && err == nil {
		capture, err = t.firstCapture(c.positionOf(t), c.firstRun && !c.cfg.FromEarliest)
	}
	if err == nil {
		err = capture.Fault
	}
	if err != nil {
		c.refuse(t, err)
		return nil
	}
	t.Capture.ID, t.Hold = capture.ID, stored
	return capture
}

// refuse reports the hold that an error would be, in the same words.
func (c *checkup) refuse(t *table, cause error) {
	if holdsTable(cause) {
		c.hold(t, cause)
		cause = errors.New(t.Hold.Reason)
	}
	c.fail(tablesCheck, t.Name, cause)
}

// checkShape finds every fault, where newShape stops at the first: it asks
// about the table without its unreadable columns' faults, then with each alone.
func (c *checkup) checkShape(k *candidate) {
	try := func(faulty string) (shape, error) {
		capture, record := *k.capture, k.table.Table
		capture.Guarded = map[string]string{faulty: capture.Guarded[faulty]}
		capture.Columns = slices.Clone(capture.Columns)
		for i, column := range capture.Columns {
			if column.Kind == 0 && column.Name != faulty {
				capture.Columns[i].Kind = source.Binary
			}
		}
		return newShape(&capture, k.table.settings, &record, c.cfg.Format)
	}
	if _, err := newShape(k.capture, k.table.settings, &k.table.Table, c.cfg.Format); err != nil {
		k.refused = true
	}
	readable, err := try("")
	if err == nil {
		k.readable = &readable
	} else {
		c.refuse(k.table, err)
	}
	for _, column := range k.capture.Columns {
		if column.Kind != 0 && k.capture.Guarded[column.Name] == "" {
			continue
		}
		if _, err := try(column.Name); err != nil {
			c.refuse(k.table, err)
		}
	}
}

func (c *checkup) inspectSource(ctx context.Context, selected []*candidate) {
	if !c.reached {
		return
	}
	if c.listed {
		c.checkSequences(ctx, selected)
		c.checkHealth(ctx, slices.DeleteFunc(slices.Clone(selected), func(k *candidate) bool { return k.planned }))
	}
	inspector, can := c.src.(source.Inspector)
	if !can {
		return
	}
	inspection := source.Inspection{Needs: source.Needs{Purge: c.cfg.Purge, ManageCapture: c.cfg.ManageCapture}}
	for _, k := range selected {
		table := *k.table.origin
		table.Captures = []source.Capture{k.narrowed()}
		inspection.Tables = append(inspection.Tables, table)
		if k.table.Load != nil {
			inspection.Loading = append(inspection.Loading, table.ID)
		}
	}
	findings, err := inspector.Inspect(ctx, inspection)
	for _, finding := range findings {
		c.add(finding)
	}
	if err != nil {
		c.fail(sourceCheck, "", err)
	}
}

// narrowed lacks the columns that the settings keep out, even if those are faulty.
func (k *candidate) narrowed() source.Capture {
	if k.readable != nil {
		return k.readable.capture
	}
	s, settings := shape{capture: *k.capture}, k.table.settings
	s.keepColumns(func(c source.Column) bool {
		listed := len(settings.Columns) == 0 || containsFold(settings.Columns, c.Name)
		return listed && !containsFold(settings.Exclude, c.Name) && settings.conflict == nil
	})
	return s.capture
}

// checkSequences finds the gaps of a source that shows them only when it is polled.
func (c *checkup) checkSequences(ctx context.Context, selected []*candidate) {
	if c.sequences == nil {
		return
	}
	var tables []*table
	var cursors []source.Cursor
	for _, k := range selected {
		if t := k.table; t.feed != nil && !t.Unstarted {
			tables, cursors = append(tables, t), append(cursors, c.cursorOf(t))
		}
	}
	bounds, err := c.sequences.Bounds(ctx, cursors)
	if err != nil {
		c.fail(sourceCheck, "", err)
	}
	for i, bound := range bounds {
		if bound.Fault != nil && !passes(bound.Fault) {
			c.refuse(tables[i], bound.Fault)
		}
	}
}

// checkHealth asks whether capture runs, and how long each table could wait.
func (c *checkup) checkHealth(ctx context.Context, selected []*candidate) {
	checker, can := c.src.(source.HealthChecker)
	if !can || len(selected) == 0 {
		return
	}
	var newest source.Position
	var err error
	if c.oneLog != nil {
		newest, _, err = c.oneLog.Newest(ctx)
	}
	var cursors []source.Cursor
	var names []string
	for _, k := range selected {
		t := k.table
		cursor := source.Cursor{Capture: k.capture, After: c.positionOf(t), Memo: t.Memo}
		if t.Unstarted {
			if cursor.After = newest; !covers(k.capture, newest) {
				continue
			}
		}
		cursors, names = append(cursors, cursor), append(names, t.Name)
	}
	var health source.Health
	if err == nil {
		health, err = checker.Health(ctx, cursors)
	}
	if err != nil {
		c.fail(captureCheck, "", err)
		return
	}
	switch health.Capture {
	case source.CaptureStalled:
		c.problem(captureCheck, "", health.Reason, "")
	case source.CaptureRunning:
		c.pass(captureCheck, "commits are reaching the change tables")
	case source.CaptureUnknown:
		c.skip(captureCheck, health.Reason, "")
	}
	for _, unchecked := range health.Unchecked {
		c.skip(captureCheck, "not checked: "+unchecked, "")
	}
	c.checkRetention(names, health.Backlogs)
}

func (c *checkup) checkRetention(tables []string, backlogs []source.Backlog) {
	const comfortable = 24 * time.Hour
	var least *time.Duration
	var table string
	for i, backlog := range backlogs {
		if left := backlog.TimeLeft; left != nil && (least == nil || *left < *least) {
			least, table = left, tables[i]
		}
	}
	if least == nil {
		return
	}
	left := max(0, *least).Round(time.Minute)
	if left < comfortable {
		c.warn(retentionCheck, table, fmt.Sprintf("cleanup can remove changes that have not been published after a stop of %v", left),
			"keep changes for longer than any outage or hold; `ctcast setup-sql` shows how")
	}
	c.pass(retentionCheck, "the pipeline could stop for %v before cleanup overtakes it", left)
}
