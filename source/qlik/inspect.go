package qlik

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/replicate"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// Preview finds no table, as only Replicate can give one a change table.
func (s *Source) Preview(ctx context.Context, _ []string) (source.Database, []source.Table, error) {
	database, err := s.Describe(ctx)
	return database, nil, err
}

// Inspect checks the login's rights, and what the task stores. It changes nothing.
func (s *Source) Inspect(ctx context.Context, inspection source.Inspection) ([]source.Finding, error) {
	var findings []source.Finding
	if !inspection.Purge {
		findings = append(findings, source.Finding{
			Level: source.LevelWarning, Check: "retention", Cause: "Replicate never removes rows from its change tables",
			Remedy: "use --purge or `ctcast purge`; any other cleanup must keep each table's last published row",
		})
	}
	for i := range inspection.Tables {
		table := &inspection.Tables[i]
		t, err := s.locate(&table.Captures[0])
		if err != nil {
			continue // the caller has reported its Fault
		}
		for _, check := range []func() (source.Finding, error){
			func() (source.Finding, error) { return s.inspectRights(ctx, t, &table.Captures[0], inspection.Needs) },
			func() (source.Finding, error) { return s.inspectImages(ctx, t) },
		} {
			finding, err := check()
			if errors.Is(err, source.ErrUnavailable) || ctx.Err() != nil {
				return findings, err
			}
			if err != nil {
				finding.Level, finding.Cause = source.LevelUnavailable, err.Error()
			}
			finding.Subject = table.String()
			findings = append(findings, finding)
		}
	}
	return findings, nil
}

// inspectRights selects only what a run would, as the login may be denied the rest.
func (s *Source) inspectRights(ctx context.Context, t *changeTable, narrowed *source.Capture, needs source.Needs) (source.Finding, error) {
	attempts := []string{"SELECT " + s.selectList(t, narrowed) + " FROM " + s.qualify(t.tableName)}
	if t.loaded != nil {
		list := []string{"1"}
		for _, c := range narrowed.Columns {
			if t.loaded.column(c.Name) != nil {
				list = append(list, s.db.Quote(c.Name))
			}
		}
		attempts = append(attempts, "SELECT "+strings.Join(list, ", ")+" FROM "+s.qualify(t.loaded.tableName))
	}
	if needs.Purge {
		attempts = append(attempts, "DELETE FROM "+s.qualify(t.tableName))
	}
	finding := source.Finding{Level: source.LevelOK, Check: "rights", Cause: "the login has the rights that it needs"}
	for _, attempt := range attempts {
		_, err := s.db.Exec(ctx, attempt+" WHERE 1 = 0", nil)
		if sqlreader.Temporary(err) {
			return finding, err
		}
		if err != nil {
			finding.Level, finding.Cause = source.LevelProblem, fmt.Sprintf("%s fails: %v", attempt, err)
			finding.Remedy = "`ctcast setup-sql` prints the script that grants the rights"
			break
		}
	}
	return finding, nil
}

// inspectImages looks at the newest rows only, which show how the task is set up now.
func (s *Source) inspectImages(ctx context.Context, t *changeTable) (source.Finding, error) {
	const sampleRows = 1000
	q, seen := s.queryOn(t), map[replicate.Operation]bool{}
	statement := s.db.Limit(fmt.Sprintf("%s FROM %s ORDER BY %s DESC", s.db.Quote(t.operation.Name), q.from, q.sequence), 0, sampleRows)
	err := s.db.Query(ctx, statement, nil, func(r sqlreader.Record) error {
		if name := r[0].Bytes(); len(name) > 0 {
			seen[replicate.ParseOperation(name)] = true
		}
		return nil
	})
	finding := source.Finding{Level: source.LevelOK, Check: "before-images", Cause: "no recent update lacks its before image"}
	if seen[replicate.Update] && !seen[replicate.BeforeImage] {
		finding.Level, finding.Cause = source.LevelWarning, "updates have no before image, so one that changes a key holds the table, or without a change_mask leaves the old key in the topic"
		finding.Remedy = `in the task's Store Changes settings, choose "Store before and after image"`
	}
	return finding, err
}
