package qlik

import (
	"context"
	"slices"
	"time"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/replicate"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// Health reports each change table's size and oldest unpublished change.
func (s *Source) Health(ctx context.Context, cursors []source.Cursor) (source.Health, error) {
	health := source.Health{
		Now: time.Now(), Backlogs: make([]source.Backlog, len(cursors)), Capture: source.CaptureUnknown,
		Reason: "the change tables do not tell a stopped Replicate task from an idle one; watch the task in Replicate",
	}
	unlisted := func(c source.Cursor) bool { return s.listed.Load().byID[c.Capture.ID] == nil }
	if slices.ContainsFunc(cursors, unlisted) {
		if _, err := s.Tables(ctx); err != nil {
			return health, err
		}
	}
	var probes []probe
	var backlogs []*source.Backlog
	for i, c := range cursors {
		if !unlisted(c) {
			probes = append(probes, probe{capture: &source.Capture{ID: c.Capture.ID, Name: c.Capture.Name}, selection: firstRowAfter(replicate.SequenceAt(c.After))})
			backlogs = append(backlogs, &health.Backlogs[i])
		}
	}
	if err := s.answer(ctx, probes); err != nil {
		return health, err
	}
	byName := map[tableName]*source.Backlog{}
	for i, p := range probes {
		byName[p.table.tableName] = backlogs[i]
		switch {
		case p.fault != nil:
			health.Unchecked = append(health.Unchecked, "the backlog of "+p.capture.Name+": "+p.fault.Error())
		case p.found == "":
			backlogs[i].Oldest = new(time.Time)
		default:
			backlogs[i].Oldest = new(p.found.Time())
		}
	}
	if s.host.sizeSQL == "" {
		return health, nil
	}
	return health, s.db.Query(ctx, s.host.sizeSQL, nil, func(r sqlreader.Record) error {
		if backlog := byName[tableName{string(r[2].Bytes()), string(r[3].Bytes())}]; backlog != nil && r[0].Int() >= 0 {
			backlog.Rows = new(r[0].Int())
			if !r[1].IsNull() {
				backlog.Bytes = new(r[1].Int())
			}
		}
		return nil
	})
}
