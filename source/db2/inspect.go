package db2

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// inspection collects the findings of Inspect.
type inspection struct {
	source   *Source
	needs    source.Needs
	findings []source.Finding
}

func (in *inspection) add(level source.Level, check, subject, cause, remedy string) {
	in.findings = append(in.findings, source.Finding{Level: level, Check: check, Subject: subject, Cause: cause, Remedy: remedy})
}

// Inspect checks how Capture starts, and each table's rights, subscription and CD index.
func (s *Source) Inspect(ctx context.Context, asked source.Inspection) ([]source.Finding, error) {
	in := &inspection{source: s, needs: asked.Needs}
	if asked.ManageCapture {
		in.add(source.LevelProblem, "rights", "", "--manage-capture does not apply to Db2", "turn it off, and add columns to the CD tables yourself")
	}
	err := in.checkCapture(ctx)
	for i := 0; err == nil && i < len(asked.Tables); i++ {
		// A table that is yet to be registered has nothing to check.
		if c, unknown := s.resolve(&asked.Tables[i].Captures[0]); unknown == nil {
			err = in.checkTable(ctx, c)
		}
	}
	return in.findings, err
}

func (in *inspection) checkCapture(ctx context.Context) error {
	// Any lasting error is reported where the tables are listed.
	p, err := in.source.progress(ctx)
	if sqlreader.Temporary(err) {
		return err
	}
	if strings.EqualFold(p.startMode, "COLD") {
		in.add(source.LevelWarning, "retention", "", "Capture discards all changes whenever it starts", "set STARTMODE to 'WARMNS' in "+in.source.control("CAPPARMS"))
	}
	if in.needs.Purge {
		_, err := in.source.db.Exec(ctx, `UPDATE `+in.source.control("PRUNE_SET")+` SET SYNCHTIME = SYNCHTIME WHERE 1 = 0`, nil)
		return in.checkRight(err, "", "UPDATE", in.source.control("PRUNE_SET"))
	}
	return nil
}

func (in *inspection) checkRight(tried error, subject, right, table string) error {
	if sqlreader.Temporary(tried) {
		return tried
	}
	if tried != nil {
		in.add(source.LevelProblem, "rights", subject, tried.Error(), fmt.Sprintf("GRANT %s ON %s to the login", right, table))
	}
	return nil
}

func (in *inspection) checkTable(ctx context.Context, c *capture) error {
	const runScript = "run the script from `ctcast setup-sql`"
	name := c.origin.String()
	for _, table := range []string{in.source.quoted(c.origin.tableName), in.source.quoted(c.changes)} {
		_, err := in.source.db.QueryRow(ctx, `SELECT 1 FROM `+table+` WHERE 1 = 0`, nil)
		if err := in.checkRight(err, name, "SELECT", table); err != nil {
			return err
		}
	}
	if c.state != active {
		in.add(source.LevelProblem, "capture", name, "its registration is not active", c.remedy())
	}
	if !slices.ContainsFunc(c.changeTable.indexes, func(x index) bool { return x.columns[0] == "IBMSNAP_COMMITSEQ" }) {
		in.add(source.LevelWarning, "indexes", name, "every poll scans its CD table, which has no index on the sequences", in.source.indexSQL(c.changes))
	}
	switch reported, err := in.source.reported(ctx, c); {
	case sqlreader.Temporary(err):
		return err
	case err != nil:
		in.add(source.LevelUnavailable, "retention", name, "its subscription was not checked: "+err.Error(), runScript)
	case reported == nil && in.needs.Purge:
		in.add(source.LevelProblem, "retention", name, "the pipeline is not its subscriber, so --purge has nowhere to report", runScript)
	case reported == nil:
		in.add(source.LevelWarning, "retention", name, "the pipeline is not its subscriber, so it is held as soon as other subscribers let Capture prune changes that it has not read", runScript)
	}
	return nil
}

// Preview describes the unregistered tables that the patterns match, as the
// set-up script would register them.
func (s *Source) Preview(ctx context.Context, patterns []string) (source.Database, []source.Table, error) {
	described, err := s.identify(ctx)
	if err != nil || len(patterns) == 0 {
		return described, nil, err
	}
	tables, err := s.unregistered(ctx)
	if err != nil {
		return described, nil, err
	}
	chosen, _ := match(patterns, sortedNames(tables))
	planned := make([]source.Table, len(chosen))
	for i, name := range chosen {
		c, err := s.plan(ctx, name)
		if err != nil {
			return described, nil, err
		}
		planned[i] = c.asTable()
	}
	return described, planned, nil
}

// match returns the names that any pattern selects, and the patterns that select none.
func match(patterns []string, names []tableName) (chosen []tableName, idle []string) {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = name.String()
	}
	for _, pattern := range patterns {
		found := source.Match(pattern, texts)
		if len(found) == 0 {
			idle = append(idle, pattern)
		}
		for _, i := range found {
			if !slices.Contains(chosen, names[i]) {
				chosen = append(chosen, names[i])
			}
		}
	}
	return chosen, idle
}
