package openedge

import (
	"context"
	"errors"
	"fmt"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// Preview describes the tables without a policy that some patterns match, as they
// would be with the one that the set-up script asks for.
func (s *Source) Preview(ctx context.Context, patterns []string) (source.Database, []source.Table, error) {
	database, err := s.Describe(ctx)
	if err != nil || len(patterns) == 0 {
		return database, nil, err
	}
	files, err := s.readApplicationFiles(ctx)
	if err != nil {
		return database, nil, err
	}
	var planned []*file
	for i, matched := range matchAny(patterns, namesOf(files)) {
		if matched && files[i].current == nil {
			planned = append(planned, files[i])
		}
	}
	if err := s.describeFiles(ctx, planned); err != nil {
		return database, nil, err
	}
	tables := make([]source.Table, len(planned))
	for i, f := range planned {
		changes := f.defaultChangeTable()
		f.current = &policy{name: changes.name, level: maximumLevel, changeTable: changes, identifying: map[string]bool{}}
		for _, d := range f.fields {
			if !d.isLOB() {
				changes.fields, f.current.identifying[d.name] = append(changes.fields, d), true
			}
		}
		tables[i] = define(f, false, nil).listing()
	}
	return database, tables, nil
}

// Inspect checks the policies and the login's rights. It changes nothing.
func (s *Source) Inspect(ctx context.Context, inspection source.Inspection) ([]source.Finding, error) {
	in := &inspector{source: s}
	if !inspection.Purge {
		in.add(source.LevelWarning, "retention", "", "nothing purges OpenEdge's change tables, and the database shuts down when they fill their area",
			"use --purge, or run `ctcast purge` regularly, and alert on ctcast_change_table_bytes")
	}
	if inspection.ManageCapture {
		in.add(source.LevelProblem, "rights", "", "CDC policies cannot be managed through SQL", "turn --manage-capture off")
	}
	in.checkTransactions(ctx)
	if inspection.Purge {
		in.try(ctx, "", "DELETE FROM "+trackingTable)
	}
	in.try(ctx, "", "SELECT 1 FROM "+trackingTable)
	for i := range inspection.Tables {
		// The caller has reported the tables that have no policy yet, or a faulty one.
		if d, err := s.definitionOf(&inspection.Tables[i].Captures[0]); err == nil && d.capture.Fault == nil {
			in.checkTable(ctx, d, inspection.Needs)
		}
	}
	return in.findings, in.unreachable
}

type inspector struct {
	source   *Source
	findings []source.Finding
	// unreachable ends the inspection.
	unreachable error
}

func (in *inspector) add(level source.Level, check, subject, cause, remedy string) {
	in.findings = append(in.findings, source.Finding{Level: level, Check: check, Subject: subject, Cause: cause, Remedy: remedy})
}

// report adds the outcome of one attempt.
func (in *inspector) report(check, subject, passed string, err error, remedy string) {
	switch {
	case err == nil:
		in.add(source.LevelOK, check, "", passed, "")
	case errors.Is(err, source.ErrBusy):
		in.add(source.LevelUnavailable, check, subject, err.Error(), "try again later")
	case sqlreader.Temporary(err):
		in.unreachable = err
	default:
		in.add(source.LevelProblem, check, subject, err.Error(), remedy)
	}
}

func (in *inspector) checkTransactions(ctx context.Context) {
	const check = "open-transactions"
	if delay := in.source.cfg.HoleDelay; delay > 0 {
		in.add(source.LevelWarning, check, "", fmt.Sprintf("the changes of a transaction that is open for over %v cause a gap", delay),
			"let the login read _Trans, and leave --openedge-hole-delay out")
		return
	}
	_, err := in.source.openTransactions(ctx)
	in.report(check, "", "the login can see which transactions are open", err, "")
}

// try runs a statement on no rows.
func (in *inspector) try(ctx context.Context, subject, statement string) {
	if in.unreachable != nil {
		return
	}
	_, err := in.source.db.Exec(ctx, statement+" WHERE 1 = 0", nil)
	if err != nil {
		err = fmt.Errorf("%s fails: %w", statement, err)
	}
	in.report("rights", subject, "the login has the rights that it needs", err, "`ctcast setup-sql` prints the grants")
}

func (in *inspector) checkTable(ctx context.Context, d *definition, needs source.Needs) {
	name, p := d.table.String(), d.table.current
	var inactive error
	if !p.active {
		inactive = p.inactive()
	}
	in.report("policy", name, "the CDC policies are active", inactive, "")
	in.try(ctx, name, "SELECT 1 FROM "+d.table.quoted())
	in.try(ctx, name, "SELECT 1 FROM "+d.changeTable.quoted())
	if needs.Purge {
		in.try(ctx, name, "DELETE FROM "+d.changeTable.quoted())
	}
}
