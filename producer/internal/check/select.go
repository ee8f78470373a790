package check

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/producer/internal/verify"
	"github.com/ctcast/ctcast/source"
)

// candidate is a selected table that has a capture to be read, or will have.
type candidate struct {
	tables.Choice
	// previewed says that the capture does not exist yet.
	previewed bool
	// readable is the table's feed, were its unreadable columns readable. It is nil if
	// the table could have none even so.
	readable *feed.Feed
	// refused says that the table's columns or key have a problem.
	refused bool
}

// selectTables applies the settings to the tables that are captured, and to those that
// they name and are not captured yet.
func (c *checker) selectTables(ctx context.Context) (selected []*candidate) {
	if !c.reached {
		return nil
	}
	previewed := c.checkPatterns(ctx, c.plan.Catalog().Update(c.captured))
	survey := c.plan.Catalog().Update(slices.Concat(c.captured, previewed))
	for _, t := range survey.Topicless {
		c.report.fail(topicsCheck, t.Name, t.Cause)
	}
	for _, warning := range survey.Warnings {
		c.report.warn(tablesCheck, "", warning, "")
	}
	if err := verify.ConfirmStarts(ctx, c.pipeline.Source, c.plan); err != nil {
		c.report.fail(sourceCheck, "", err)
	}
	for _, t := range c.plan.Tables() {
		id := t.Record().SourceID
		isPreviewed := slices.ContainsFunc(previewed, func(p source.Table) bool { return p.ID == id })
		if !c.listed && !isPreviewed {
			continue
		}
		if t.Record().Paused {
			c.report.warn(tablesCheck, t.Name(), "it is paused, and is checked as if it were not", fault.Command("resume", t.Name())+" continues it")
		}
		capture, err := t.Stream().Foresee(c.firstRun)
		if err != nil {
			c.report.hold(t, err)
		} else if capture != nil {
			k := &candidate{Choice: tables.Choice{Table: t, Capture: capture}, previewed: isPreviewed}
			c.checkShape(k)
			selected = append(selected, k)
		}
	}
	return selected
}

// checkPatterns returns the tables that are asked for but are yet to be captured.
func (c *checker) checkPatterns(ctx context.Context, survey tables.Survey) []source.Table {
	unmatched := c.plan.Selector().Unmatched(survey.Names)
	if c.listed {
		var remedy string
		if len(unmatched) > 1 {
			remedy = "for the tables that exist and are not captured, `ctcast setup-sql` prints one script"
		}
		for _, pattern := range unmatched {
			c.report.problem(tablesCheck, "", c.pipeline.ExplainNoMatch(ctx, c.db, pattern, survey).Error(), remedy)
		}
		c.checkGlobs(ctx, unmatched)
	}
	if len(c.pipeline.Tables.Selection.Tables) == 0 {
		unmatched = slices.DeleteFunc(unmatched, func(pattern string) bool { return pattern == "*" })
	}
	inspector, ok := c.pipeline.Source.(source.Inspector)
	if !ok || len(unmatched) == 0 {
		return nil
	}
	_, previewed, err := inspector.Preview(ctx, unmatched)
	if err != nil {
		c.report.fail(sourceCheck, "", err)
	} else if c.disabled {
		c.checkPreviewed(unmatched, previewed)
	}
	return previewed
}

// checkPreviewed finds mistyped names while no table is captured at all.
func (c *checker) checkPreviewed(patterns []string, previewed []source.Table) {
	names := make([]string, len(previewed))
	for i, table := range previewed {
		names[i] = table.String()
	}
	for _, pattern := range patterns {
		if len(c.db.Collation().Match(pattern, names)) == 0 {
			c.report.problem(tablesCheck, "", fmt.Sprintf("%q matches no table in database %q", pattern, c.db.Name),
				"write names as schema.table, and check that the login may select from the table")
		}
	}
}

// checkGlobs names the tables that a glob passes over in silence.
func (c *checker) checkGlobs(ctx context.Context, unmatched []string) {
	enableSQL, err := c.pipeline.Source.Untracked(ctx)
	if err != nil {
		c.report.fail(sourceCheck, "", err)
	}
	untracked := slices.Sorted(maps.Keys(enableSQL))
	for _, pattern := range c.pipeline.Tables.Selection.Tables {
		if !source.IsGlob(pattern) || slices.Contains(unmatched, pattern) {
			continue
		}
		for _, i := range c.db.Collation().Match(pattern, untracked) {
			if c.plan.Selector().Excludes(untracked[i]) {
				continue
			}
			c.report.warn(tablesCheck, untracked[i], fmt.Sprintf("it matches %q but is not captured, so it is not published", pattern),
				"if it should be, `ctcast setup-sql` prints the script")
		}
	}
}

// checkShape finds every fault in a table's columns and key, where a run stops at the
// first. It tries the table as if all its columns were readable, and then with each
// unreadable one alone.
func (c *checker) checkShape(k *candidate) {
	t, feeds := k.Table, feed.NewFactory(c.pipeline.Feeds, c.db)
	try := func(capture *source.Capture) (*feed.Feed, error) {
		return feeds.New(t.Origin(), capture, t.Settings(), new(t.Record()))
	}
	_, err := try(k.Capture)
	k.refused = err != nil
	k.readable, err = try(readableExcept(*k.Capture, ""))
	if err != nil {
		c.report.hold(t, err)
	}
	for _, column := range k.Capture.Columns {
		if column.Kind != 0 && k.Capture.Guarded[column.Name] == "" {
			continue
		}
		if _, err := try(readableExcept(*k.Capture, column.Name)); err != nil {
			c.report.hold(t, err)
		}
	}
}

func readableExcept(capture source.Capture, name string) *source.Capture {
	capture.Guarded = map[string]string{name: capture.Guarded[name]}
	capture.Columns = slices.Clone(capture.Columns)
	for i, column := range capture.Columns {
		if column.Kind == 0 && column.Name != name {
			capture.Columns[i].Kind = source.Binary
		}
	}
	return &capture
}
