// Package roster works out which pipelines a file's entries stand for, by asking the
// servers of those with `databases` what databases they have.
package roster

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/producer"
	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/sqlserver"
)

// listTimeout is how long a server that does not answer holds up the others' pipelines.
const listTimeout = 15 * time.Second

// Roster is the pipelines of one moment, in the order of their entries.
type Roster struct {
	Pipelines []Pipeline
	Faults    []Fault
}

// Pipeline is an entry of the file, or one of an entry's databases.
type Pipeline struct {
	*config.Settings
	// Obstacle says why its database has not been ready to be published so far, or is empty.
	Obstacle string
}

// Fault is why an entry or a database has no pipelines, or no new ones.
type Fault struct {
	// Name is the entry's, or what the pipeline's would be.
	Name  string
	Cause error
	// Unlisted is the entry, if its server has never answered.
	Unlisted *config.Settings
}

// Lister keeps a connection to each server, and remembers its last answer.
type Lister struct {
	log *slog.Logger
	// listings are by the entry's name.
	listings map[string]*listing
}

// listing is what is known of one entry's databases.
type listing struct {
	entry  *config.Settings
	server *sqlserver.Server
	// databases are those that matched when the server last answered, for the entry of that time.
	databases []sqlserver.ListedDatabase
	listedFor *config.Settings
	err       error
	// settings are those of the entry's pipelines, by database.
	settings map[string]*config.Settings
	// admitted has the databases that have had a pipeline without an obstacle.
	admitted map[string]bool
}

// NewLister returns a lister that has asked no server yet.
func NewLister(log *slog.Logger) *Lister { return &Lister{log: log, listings: map[string]*listing{}} }

// Close closes the connections.
func (l *Lister) Close() {
	for _, listing := range l.listings {
		listing.disconnect()
	}
}

// List returns the entries' pipelines. Those of an earlier call stay, unless their entry is gone, no longer
// matches them, or their server says that the database is gone. One that is offline is left to report that itself.
func (l *Lister) List(ctx context.Context, entries []*config.Settings) (r Roster) {
	l.refresh(ctx, entries)
	// An entry of one pipeline wins, so that a database can have settings of its own.
	owners, room := map[string]*config.Settings{}, config.MaxPipelines
	for _, entry := range entries {
		if entry.Databases == nil {
			owners[entry.Pipeline.Name] = entry
			room--
		} else {
			room -= len(l.listings[entry.Pipeline.Name].admitted)
		}
	}
	for _, entry := range entries {
		if entry.Databases == nil {
			r.Pipelines = append(r.Pipelines, Pipeline{Settings: entry})
		} else {
			l.listings[entry.Pipeline.Name].addTo(&r, owners, &room)
		}
	}
	return r
}

func (l *Lister) refresh(ctx context.Context, entries []*config.Settings) {
	ctx, cancel := context.WithTimeoutCause(ctx, listTimeout, fmt.Errorf("it gave no answer in %v", listTimeout))
	defer cancel()
	gone := l.listings
	l.listings = map[string]*listing{}
	var asking sync.WaitGroup
	for _, entry := range entries {
		if entry.Databases == nil {
			continue
		}
		name := entry.Pipeline.Name
		known := gone[name]
		if known == nil {
			known = &listing{admitted: map[string]bool{}}
		}
		l.listings[name] = known
		delete(gone, name)
		asking.Go(func() { known.err = known.refresh(ctx, entry, l.log) })
	}
	asking.Wait()
	for _, listing := range gone {
		listing.disconnect()
	}
}

func (l *listing) disconnect() {
	if l.server != nil {
		l.server.Close()
		l.server = nil
	}
}

func (l *listing) refresh(ctx context.Context, entry *config.Settings, log *slog.Logger) error {
	if entry != l.entry {
		l.disconnect()
		l.entry, l.settings = entry, map[string]*config.Settings{}
	}
	all, err := l.ask(ctx, log)
	if err != nil {
		return fmt.Errorf("cannot list the server's databases: %w", err)
	}
	matched := slices.DeleteFunc(all, func(db sqlserver.ListedDatabase) bool { return !entry.Databases.Match(db.Name) })
	if len(matched) == 0 {
		err = source.Errorf(producer.ErrConfig, "no database matches `databases: [%s]`; check that and the source, "+
			"and that the login has VIEW ANY DATABASE", entry.Databases)
	}
	// A change of the file after which nothing matches is more likely a slip than meant to stop every pipeline.
	if len(matched) == 0 && l.listedFor != nil && l.listedFor != entry {
		return err
	}
	l.databases, l.listedFor = matched, entry
	l.forgetUnlisted()
	return err
}

func (l *listing) ask(ctx context.Context, log *slog.Logger) ([]sqlserver.ListedDatabase, error) {
	if err := l.entry.Require("source"); err != nil {
		return nil, source.Errorf(producer.ErrConfig, "%w", err)
	}
	if l.server == nil {
		connection := l.entry.SQLServerConnection()
		connection.Logger = log
		server, err := sqlserver.NewServer(connection)
		if err != nil {
			return nil, source.Errorf(producer.ErrConfig, "%w", err)
		}
		l.server = server
	}
	all, err := l.server.Databases(ctx)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return all, err
}

func (l *listing) forgetUnlisted() {
	admitted, settings := map[string]bool{}, map[string]*config.Settings{}
	for _, db := range l.databases {
		if l.admitted[db.Name] {
			admitted[db.Name] = true
		}
		settings[db.Name] = l.settings[db.Name]
	}
	l.admitted, l.settings = admitted, settings
}

// addTo adds the entry's pipelines to a roster. It takes the entry that has each name so
// far, and how many more pipelines may be admitted.
func (l *listing) addTo(r *Roster, owners map[string]*config.Settings, room *int) {
	if l.err != nil {
		fault := Fault{Name: l.entry.Pipeline.Name, Cause: l.err}
		if l.listedFor == nil {
			fault.Unlisted = l.entry
		}
		r.Faults = append(r.Faults, fault)
	}
	for _, db := range l.databases {
		name := l.entry.Databases.PipelineOf(db.Name)
		owner := owners[name]
		if owner != nil && owner.Databases == nil {
			continue
		}
		pipeline, err := l.pipelineOf(db, owner, room)
		if err != nil {
			r.Faults = append(r.Faults, Fault{Name: name, Cause: source.Errorf(producer.ErrConfig, "%w", err)})
			continue
		}
		owners[name] = l.entry
		r.Pipelines = append(r.Pipelines, pipeline)
	}
}

func (l *listing) pipelineOf(db sqlserver.ListedDatabase, rival *config.Settings, room *int) (_ Pipeline, err error) {
	if rival != nil {
		return Pipeline{}, fmt.Errorf("the entries %s and %s both give a pipeline this name, so database %q of the second has none; rename that entry",
			rival.Pipeline.Name, l.entry.Pipeline.Name, db.Name)
	}
	if !l.admitted[db.Name] && *room <= 0 {
		return Pipeline{}, fmt.Errorf("database %q is over the limit of %d pipelines; divide the databases among several files", db.Name, config.MaxPipelines)
	}
	if l.settings[db.Name] == nil {
		l.settings[db.Name], err = l.entry.Databases.Settings(db.Name)
		if err != nil {
			return Pipeline{}, err
		}
		l.settings[db.Name].Trim("source", "registry")
	}
	pipeline := Pipeline{Settings: l.settings[db.Name]}
	switch {
	case l.admitted[db.Name]:
	case db.Obstacle != "":
		pipeline.Obstacle = db.Obstacle
	default:
		l.admitted[db.Name] = true
		*room--
	}
	return pipeline, nil
}
