// Package preflight finds what is wrong with a pipeline's settings before any record is
// written or anyone is fenced off, so that a mistyped command cannot disturb a pipeline
// that is running.
package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/schemas"
	"github.com/ctcast/ctcast/producer/internal/side"
	"github.com/ctcast/ctcast/producer/internal/stream"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/producer/internal/topics"
	"github.com/ctcast/ctcast/source"
)

// Pipeline is what a run, a check and a takeover all know before they connect to anything.
type Pipeline struct {
	Name   string
	Source source.Source
	Order  stream.Order
	Kafka  []kgo.Opt
	// Registry may be nil if the format needs none.
	Registry schemas.Registry
	// NeedsRegistry is false if no key or value refers to a schema there.
	NeedsRegistry bool
	Log           *slog.Logger

	Tables tables.Options
	Feeds  feed.Options
	Topics topics.Options
	Side   side.Options
}

// Run makes all checks, creates the pipeline's own two topics, and returns what the source is connected to.
func (p *Pipeline) Run(ctx context.Context) (source.Database, error) {
	db, err := p.Source.Describe(ctx)
	if err != nil {
		return db, err
	}
	captured, err := p.Source.Tables(ctx)
	if err != nil {
		return db, err
	}
	if err := p.PingRegistry(ctx); err != nil {
		return db, err
	}
	client, err := kafka.Connect(ctx, p.Kafka)
	if err != nil {
		return db, err
	}
	defer client.Close()
	stored, err := statelog.Read(ctx, client, p.Name)
	firstRun := errors.Is(err, statelog.ErrNoState)
	if firstRun {
		stored = &offsets.State{}
	} else if err != nil {
		return db, err
	} else if err := p.CheckState(db, stored); err != nil {
		return db, err
	}
	added, err := p.CheckTables(ctx, tables.Restore(p.Tables, db, stored), captured, firstRun)
	if err != nil {
		return db, err
	}
	if err := p.CheckNamespaces(added, firstRun); err != nil {
		return db, err
	}
	return db, p.prepareKafka(ctx, client, added, firstRun)
}

// CheckNamespaces refuses a first run whose schemas need --schema-names. A pipeline that
// has topics already, its own or adopted ones, must keep their names, and so leaves it to the registry.
func (p *Pipeline) CheckNamespaces(added []*tables.Table, firstRun bool) error {
	if !firstRun || p.Topics.Adopt {
		return nil
	}
	for _, t := range slices.DeleteFunc(slices.Clone(added), (*tables.Table).IsOutbox) {
		err := codec.CheckNamespace(p.Feeds.Format, cmp.Or(t.Settings().RecordNamespace, t.TopicName()))
		if errors.Is(err, codec.ErrAdjustNames) {
			return fault.FromConfig(err)
		}
	}
	return nil
}

func (p *Pipeline) prepareKafka(ctx context.Context, client *kgo.Client, added []*tables.Table, firstRun bool) error {
	if err := kafka.CheckTransactions(ctx, client, commit.TransactionalID(p.Name)); err != nil {
		return err
	}
	if firstRun && !p.Topics.Adopt {
		if err := p.Topics.CheckUnused(ctx, client, added); err != nil {
			return err
		}
	}
	const usualTime = 5 * time.Second
	defer time.AfterFunc(usualTime, func() {
		p.Log.Info("waiting for Kafka to create the pipeline's own topics; a cluster that throttles creation can take minutes")
	}).Stop()
	_, err := statelog.CreateTopics(ctx, client, p.Name, p.Topics.ReplicationFactor)
	return err
}

// PingRegistry fails if the format needs a registry, and that does not answer.
func (p *Pipeline) PingRegistry(ctx context.Context) error {
	if !p.NeedsRegistry {
		return nil
	}
	return p.Registry.Ping(ctx)
}

// CheckState refuses state that belongs to another database, or has positions that this one cannot have made.
func (p *Pipeline) CheckState(db source.Database, state *offsets.State) error {
	stored, ours := state.Pipeline.Source, offsets.Identity{Connector: db.Connector, Database: db.Name, Lineage: db.Lineage}
	if !statelog.SameName(stored, ours) {
		return fault.FromConfig(fmt.Errorf("pipeline %q belongs to database %q (%s), not %q; give this one another --name",
			p.Name, stored.Database, stored.Connector, ours.Database))
	}
	if !statelog.SameLineage(stored, ours) {
		return fault.FromConfig(fmt.Errorf("pipeline %q belongs to another database named %q, of which this is not a restored copy; "+
			"check --source, or give this one another --name. If it replaces the old one, delete topic %s and start with --adopt-topics",
			p.Name, stored.Database, offsets.Topic(p.Name)))
	}
	positions := []source.Position{state.Pipeline.Watermark}
	for i := range state.Tables {
		positions = append(positions, state.PositionOf(&state.Tables[i]))
	}
	for _, at := range positions {
		if !at.IsZero() && !db.Fits(at) {
			return statelog.Damaged(p.Name, fmt.Errorf("position %s has the wrong length", at))
		}
	}
	return nil
}

// CheckTables gives a plan the source's tables, and returns those that are new. It
// refuses a pattern that matches nothing, and settings that do not fit a new table.
func (p *Pipeline) CheckTables(ctx context.Context, plan *tables.Plan, captured []source.Table, firstRun bool) ([]*tables.Table, error) {
	survey := plan.Catalog().Update(captured)
	if unmatched := plan.Selector().Unmatched(survey.Names); len(unmatched) > 0 {
		return nil, p.ExplainNoMatch(ctx, plan.Database(), unmatched[0], survey)
	}
	if err := p.checkNewTables(plan, survey, firstRun); err != nil {
		return nil, fault.FromConfig(err)
	}
	return survey.Added, nil
}

// checkNewTables refuses only what the settings are to blame for. What a DBA does to one
// table must not keep the others from starting, so such a table is held instead, unless
// a first run would have nothing else to publish.
func (p *Pipeline) checkNewTables(plan *tables.Plan, survey tables.Survey, firstRun bool) error {
	for _, t := range survey.Topicless {
		if !t.Hidden && (firstRun || t.Misconfigured) {
			return t.Cause
		}
	}
	feeds := feed.NewFactory(p.Feeds, plan.Database())
	var holds []error
	for _, t := range survey.Added {
		capture, err := t.Captures().Wanted()
		if err == nil && capture.Fault == nil {
			_, err = feeds.New(t.Origin(), capture, t.Settings(), new(t.Record()))
		}
		if err == nil {
			continue
		}
		err = fmt.Errorf("table %q: %w", t.Name(), err)
		if errors.Is(err, fault.ErrConfig) && (firstRun || plan.Selector().HasOwnEntry(t.Name())) {
			return err
		}
		holds = append(holds, err)
	}
	if firstRun && len(holds) > 0 && len(holds) == len(survey.Added) {
		return holds[0]
	}
	return nil
}

// ExplainNoMatch returns the likeliest reason why a pattern matches no captured table.
func (p *Pipeline) ExplainNoMatch(ctx context.Context, db source.Database, pattern string, survey tables.Survey) error {
	enableSQL, err := p.Source.Untracked(ctx)
	if err != nil {
		return err
	}
	untracked := slices.Sorted(maps.Keys(enableSQL))
	if matches := db.Collation().Match(pattern, untracked); len(matches) > 0 && len(survey.Hidden) == 0 {
		name := untracked[matches[0]]
		return fault.FromConfig(fmt.Errorf("no table that matches %q has change data capture enabled; for %q, an administrator can run: %s",
			pattern, name, enableSQL[name]))
	}
	problem := fmt.Sprintf("%q matches no table with change data capture in database %q", pattern, db.Name)
	if len(survey.Hidden) > 0 {
		return fault.FromConfig(fmt.Errorf("%s, but %w", problem, survey.Hidden[0]))
	}
	const shown = 10
	names := slices.Compact(slices.Sorted(slices.Values(survey.Names)))
	return fault.FromConfig(fmt.Errorf("%s; write names as schema.table, and check that the login may select from the table. "+
		"Captured tables (%d): %q", problem, len(names), names[:min(len(names), shown)]))
}
