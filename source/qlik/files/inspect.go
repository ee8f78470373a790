package files

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ctcast/ctcast/source"
)

// Health gives the time at which each table's oldest unpublished file was written.
func (s *Source) Health(ctx context.Context, cursors []source.Cursor) (source.Health, error) {
	health := source.Health{
		Now: time.Now(), Backlogs: make([]source.Backlog, len(cursors)), Capture: source.CaptureUnknown,
		Reason: "the files do not tell a stopped Replicate task from an idle one; watch the task in Replicate",
	}
	if len(*s.catalog.Load()) == 0 {
		if _, err := s.Tables(ctx); err != nil {
			return health, err
		}
	}
	faults := make([]error, len(cursors))
	err := eachTable(len(cursors), func(i int) error {
		health.Backlogs[i].Oldest, faults[i] = s.oldestUnread(ctx, cursors[i])
		if errors.Is(faults[i], source.ErrUnavailable) {
			return faults[i]
		}
		return ctx.Err()
	})
	for i, fault := range faults {
		if fault != nil {
			health.Unchecked = append(health.Unchecked, "the backlog of "+cursors[i].Capture.Name+": "+fault.Error())
		}
	}
	return health, err
}

func (s *Source) oldestUnread(ctx context.Context, cursor source.Cursor) (*time.Time, error) {
	t, err := s.locate(&source.Capture{ID: cursor.Capture.ID})
	if err != nil {
		return nil, err
	}
	var m memo
	most := 0
	if cursor.Memo != "" {
		if m, err = parseMemo(cursor.Memo); err != nil {
			return nil, err
		}
		most = len(m.Window) + filesAhead
	}
	files, err := s.listChanges(ctx, t.changeFolder, m.From, most)
	if err != nil {
		return nil, err
	}
	at := pointAt(cursor.After)
	if next := slices.IndexFunc(files, func(f file) bool { return f.hasData() && at.before(f.stamp.end()) }); next >= 0 {
		return &files[next].data.Modified, nil
	}
	return new(time.Time), nil
}

// Preview finds no table, as only Replicate can give one files.
func (s *Source) Preview(ctx context.Context, _ []string) (source.Database, []source.Table, error) {
	database, err := s.Describe(ctx)
	return database, nil, err
}

// Inspect reads the start of each table's full load and of its newest change file. It changes nothing.
func (s *Source) Inspect(ctx context.Context, inspection source.Inspection) ([]source.Finding, error) {
	var findings []source.Finding
	if inspection.Purge {
		findings = append(findings, source.Finding{
			Level: source.LevelWarning, Check: "retention", Cause: "once change files are purged, it takes a new full load to snapshot or audit their table, or to complete an update that lacks values",
			Remedy: "leave out --purge where the files may stay; set --qlik-whole-rows if Replicate's source logs every column",
		})
	}
	for i := range inspection.Tables {
		table := &inspection.Tables[i]
		t, err := s.locate(&table.Captures[0])
		if err != nil {
			continue // the caller has reported its Fault
		}
		finding := source.Finding{Level: source.LevelOK, Check: "files", Subject: table.String(), Cause: "the first rows of its files can be read"}
		err = s.sample(ctx, t, &table.Captures[0], slices.Contains(inspection.Loading, table.ID))
		switch {
		case concernsTable(err):
			finding.Level, finding.Cause = source.LevelProblem, err.Error()
		case errors.Is(err, source.ErrCatalogChanged):
			finding.Level, finding.Cause = source.LevelUnavailable, err.Error()
		case err != nil:
			return findings, err
		}
		findings = append(findings, finding)
	}
	return findings, nil
}

func (s *Source) sample(ctx context.Context, t *table, capture *source.Capture, loads bool) error {
	limit := source.Limit{Rows: 1000, Bytes: 1 << 20}
	if loads {
		if err := s.checkHistory(ctx, t, nil); err != nil {
			return err
		}
	}
	if loads && t.complete(&t.load[0]) {
		load := &loadStream{capture: capture}
		defer load.close()
		if _, err := s.readLoad(ctx, t, load, limit); err != nil {
			return err
		}
	}
	files, err := s.listNewest(ctx, t)
	files = slices.DeleteFunc(files, func(f file) bool { return !t.complete(&f) })
	if err != nil || len(files) == 0 {
		return err
	}
	stream := s.newChangeStream(capture, point{file: beforeFiles})
	stream.table = t
	defer stream.close()
	// Updates are completed from all that precedes the file.
	if len(files) > 1 {
		stream.at = files[len(files)-2].stamp.end()
	}
	_, err = stream.read(ctx, files[len(files)-1:], afterFiles.end(), limit)
	return err
}
