package producer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/internal/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// preflight finds what is wrong before any record is written or anyone fenced, so
// that a mistyped command cannot disturb a pipeline that is running.
func (p *pipeline) preflight(ctx context.Context) (err error) {
	if p.db, err = p.src.Describe(ctx); err != nil {
		return err
	}
	captured, err := p.src.Tables(ctx)
	if err != nil {
		return err
	}
	if err := p.cfg.pingRegistry(ctx); err != nil {
		return err
	}
	state, err := statelog.Read(ctx, p.cfg.Kafka, p.cfg.Name)
	firstRun := errors.Is(err, statelog.ErrNoState)
	if firstRun {
		state = &offsets.State{}
	} else if err != nil {
		return err
	} else if err := p.checkState(state); err != nil {
		return err
	}

	known := make([]*table, len(state.Tables))
	for i, record := range state.Tables {
		known[i] = &table{Table: record}
	}
	found := p.survey(known, captured)
	if err := p.checkSelection(ctx, found); err != nil {
		return err
	}
	if err := p.checkNewTables(found, firstRun); err != nil {
		return configError(err)
	}
	client, err := kafka.Connect(ctx, p.cfg.Kafka)
	if err != nil {
		return err
	}
	defer client.Close()
	if firstRun && !p.cfg.AdoptTopics {
		if err := p.checkTopicsUnused(ctx, client, found.added); err != nil {
			return err
		}
	}
	_, err = statelog.CreateTopics(ctx, client, p.cfg.Name, p.cfg.ReplicationFactor)
	return err
}

func (p *pipeline) identity() offsets.Identity {
	return offsets.Identity{Connector: p.db.Connector, Database: p.db.Name, Lineage: p.db.Lineage}
}

// checkState refuses state that belongs to another database, or has positions
// that this source cannot have made.
func (p *pipeline) checkState(state *offsets.State) error {
	stored, ours := state.Pipeline.Source, p.identity()
	if !statelog.SameName(stored, ours) {
		return configError(fmt.Errorf("pipeline %q belongs to database %q (%s), not %q; give this one another --name",
			p.cfg.Name, stored.Database, stored.Connector, ours.Database))
	}
	if !statelog.SameLineage(stored, ours) {
		return configError(fmt.Errorf("pipeline %q belongs to another database named %q, of which this is not a restored copy; "+
			"check --source, or give this one another --name. If it replaces the old one, delete topic %s and start with --adopt-topics",
			p.cfg.Name, stored.Database, offsets.Topic(p.cfg.Name)))
	}
	positions := []source.Position{state.Pipeline.Watermark}
	for i := range state.Tables {
		positions = append(positions, state.PositionOf(&state.Tables[i]))
	}
	for _, at := range positions {
		if !at.IsZero() && !p.fits(at) {
			return statelog.Damaged(p.cfg.Name, fmt.Errorf("position %s has the wrong length", at))
		}
	}
	return nil
}

func (p *pipeline) fits(at source.Position) bool {
	return len(at.Commit()) == p.db.CommitBytes && (!at.InsideCommit() || len(at.Row()) == p.db.RowBytes)
}

func (p *pipeline) checkSelection(ctx context.Context, found survey) error {
	if unmatched := p.unmatchedPatterns(found); len(unmatched) > 0 {
		return p.explainNoMatch(ctx, unmatched[0], found)
	}
	return nil
}

// checkNewTables refuses settings that do not fit a new table. What a DBA does to
// one table must not keep the others from starting, so such a table is held
// instead, unless a first run would have nothing else to publish.
func (p *pipeline) checkNewTables(found survey, firstRun bool) error {
	for _, c := range found.topicless {
		named := c.table.origin.Name != ""
		chosen := c.table.settings.Topic != "" && c.table.settings.conflict == nil && !c.successor
		if named && (firstRun || chosen) {
			return c.cause
		}
	}
	var faults []error
	for _, t := range found.added {
		capture, err := t.firstCapture(source.Position{}, true)
		if err == nil && capture.Fault == nil {
			_, err = newShape(capture, t.settings, &t.Table, p.cfg.Format)
		}
		if err == nil {
			continue
		}
		err = fmt.Errorf("table %q: %w", t.Name, err)
		if errors.Is(err, ErrConfig) && (firstRun || p.namesInSettings(t)) {
			return err
		}
		faults = append(faults, err)
	}
	if firstRun && len(faults) > 0 && len(faults) == len(found.added) {
		return faults[0]
	}
	return nil
}

// namesInSettings reports whether an entry of table-settings was written for this very table.
func (p *pipeline) namesInSettings(t *table) bool {
	for pattern := range p.cfg.TableSettings {
		if !strings.Contains(pattern, "*") && len(p.db.Collation().Match(pattern, []string{t.Name})) > 0 {
			return true
		}
	}
	return false
}

func (p *pipeline) explainNoMatch(ctx context.Context, pattern string, found survey) error {
	enableSQL, err := p.src.Untracked(ctx)
	if err != nil {
		return err
	}
	untracked := slices.Sorted(maps.Keys(enableSQL))
	if matches := p.db.Collation().Match(pattern, untracked); len(matches) > 0 && len(found.hidden) == 0 {
		name := untracked[matches[0]]
		return configError(fmt.Errorf("no table that matches %q has change data capture enabled; for %q, an administrator can run: %s",
			pattern, name, enableSQL[name]))
	}
	problem := fmt.Sprintf("%q matches no table with change data capture in database %q", pattern, p.db.Name)
	if len(found.hidden) > 0 {
		return configError(fmt.Errorf("%s, but %w", problem, found.hidden[0]))
	}
	const shown = 10
	names := slices.Compact(slices.Sorted(slices.Values(found.names)))
	return configError(fmt.Errorf("%s; write names as schema.table, and check that the login may select from the table. "+
		"Captured tables (%d): %q", problem, len(names), names[:min(len(names), shown)]))
}
