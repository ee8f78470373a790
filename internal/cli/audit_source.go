package cli

import (
	"context"
	"errors"

	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// sourceWork is what a command does with a pipeline's database, state and selected tables.
type sourceWork func(ctx context.Context, database database, state *offsets.State, tables []offsets.Table) error

// withSource opens the source, reads the pipeline's state, and runs work. It refuses any
// database but the pipeline's own, because the stored positions mean nothing elsewhere.
func (a *app) withSource(ctx context.Context, patterns []string, work sourceWork) (err error) {
	database, err := openSource(a.settings, a.logger(a.Stderr))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, database.Close()) }()
	state, tables, err := a.readTables(ctx, patterns)
	if err != nil {
		return err
	}
	found, err := database.Describe(ctx)
	if err != nil {
		return err
	}
	if err := a.checkSameDatabase(state, found); err != nil {
		return err
	}
	return work(ctx, database, state, tables)
}

func (a *app) checkSameDatabase(state *offsets.State, found source.Database) error {
	name, stored := a.settings.Pipeline.Name, state.Pipeline.Source
	given := offsets.Identity{Connector: found.Connector, Database: found.Name, Lineage: found.Lineage}
	switch {
	case !statelog.SameName(stored, given):
		return usagef("pipeline %q belongs to database %q (%s), not %q; check --source and --name", name, stored.Database, stored.Connector, found.Name)
	case !statelog.SameLineage(stored, given):
		return usagef("pipeline %q belongs to another database named %q; check --source and --name", name, stored.Database)
	}
	return nil
}
