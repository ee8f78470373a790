package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/ctcast/ctcast/internal/client/store"
	"github.com/ctcast/ctcast/source"
)

// purgeNotePath is a file that tells every pipeline that the full load lacks changes.
func (t *table) purgeNotePath() string { return path.Join(t.changeFolder, ".ctcast-purged") }

func (t *table) purgeNote() string {
	return fmt.Sprintf("ctcast has purged change files that followed full load %08x.\n", t.loadMark.ID)
}

// Purge deletes published change files, for all their readers, and keeps the last
// that was read. It returns one result for each cursor.
func (s *Source) Purge(ctx context.Context, purge source.Purge) ([]source.Purged, error) {
	results := make([]source.Purged, len(purge.Cursors))
	for i, cursor := range purge.Cursors {
		err := s.purgeTable(ctx, cursor, purge, &results[i])
		if ctx.Err() != nil || errors.Is(err, source.ErrUnavailable) {
			return nil, err
		}
		results[i].Err = err
	}
	return results, nil
}

func (s *Source) purgeTable(ctx context.Context, cursor source.Cursor, purge source.Purge, result *source.Purged) error {
	t, err := s.locate(cursor.Capture)
	if err != nil || cursor.Memo == "" {
		return err
	}
	files, err := s.listPublished(ctx, t, cursor)
	if err != nil {
		return err
	}
	if young := slices.IndexFunc(files, func(f file) bool { return purge.Margin > 0 && time.Since(f.modified()) < purge.Margin }); young >= 0 {
		files = files[:young]
	}
	if len(files) > 0 && !purge.DryRun {
		if err := s.store.Replace(ctx, t.purgeNotePath(), []byte(t.purgeNote())); err != nil {
			return purgeFault(t, err)
		}
	}
	for _, f := range files {
		rows, err := s.countRecords(ctx, t, &f)
		if err == nil && !purge.DryRun {
			err = purgeFault(t, s.remove(ctx, &f))
		}
		if err != nil {
			return err
		}
		result.Through, result.Rows = f.stamp.end().position(), result.Rows+rows
	}
	return nil
}

// listPublished returns the files that a restart at the cursor does not read. It fails
// if one of them was not published as it is, as that must not go before it is noticed.
func (s *Source) listPublished(ctx context.Context, t *table, cursor source.Cursor) ([]file, error) {
	m, err := parseMemo(cursor.Memo)
	if err != nil {
		return nil, err
	}
	if err := checkLoad(t, m.Load); err != nil {
		return nil, err
	}
	at := pointAt(cursor.After)
	files, err := s.listChanges(ctx, t.changeFolder, "", 0)
	if err != nil {
		return nil, err
	}
	var older tally
	older.addBetween(files, m.Since, m.From)
	if err := older.check(m.Older, m.From); err != nil {
		return nil, err
	}
	if _, err := s.follow(ctx, t, &m, at); err != nil {
		return nil, err
	}
	kept := min(at.file, cmp.Or(m.Moves.File, at.file))
	return slices.DeleteFunc(files, func(f file) bool { return f.stamp >= kept || f.draft }), nil
}

func (s *Source) countRecords(ctx context.Context, t *table, f *file) (int64, error) {
	if !f.hasData() {
		return 0, nil
	}
	if f.hasMetadata() {
		d, err := s.readMetadata(ctx, f)
		return max(d.count, 0), err
	}
	r, err := s.open(ctx, t, f)
	if err != nil {
		return 0, err
	}
	defer r.close()
	defer r.serve(ctx)()
	for {
		if more, err := r.advance(); !more {
			return r.passed, err
		}
	}
}

// remove deletes the data first, as a metadata file that is left does no harm.
func (s *Source) remove(ctx context.Context, f *file) error {
	for _, name := range []string{f.data.Name, f.metadata.Name} {
		if name == "" {
			continue
		}
		if err := s.store.Delete(ctx, path.Join(f.folder, name)); err != nil {
			return err
		}
	}
	return nil
}

func purgeFault(t *table, err error) error {
	if err == nil || errors.Is(err, store.ErrUnavailable) {
		return storeFault(t.changeFolder, err)
	}
	return fmt.Errorf("%w; purging needs the rights to write and delete in %q", err, t.changeFolder)
}
