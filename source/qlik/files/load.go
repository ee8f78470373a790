package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/ctcast/ctcast/source"
)

// loadStream reads a table's full-load files one after another.
type loadStream struct {
	capture *source.Capture
	at      loadCursor
	// file is nil between files.
	file   *reader
	places []int
}

// loadCursor is how far a load has been read: so many whole files, and records of the next.
type loadCursor struct {
	digest  uint32
	files   int
	records int64
}

const loadCursorFormat = "%x/%d/%d"

func (c loadCursor) String() string {
	return fmt.Sprintf(loadCursorFormat, c.digest, c.files, c.records)
}

func (l *loadStream) close() {
	if l != nil && l.file != nil {
		l.file.close()
		l.file = nil
	}
}

// ReadChunk returns the next rows of the full load, in the order of its files.
func (s *Source) ReadChunk(ctx context.Context, query source.RowQuery) (source.Chunk, error) {
	t, err := s.locate(query.Capture)
	if err != nil {
		return source.Chunk{}, err
	}
	at := loadCursor{digest: t.loadMark.Digest}
	if query.Range.After != "" {
		_, err = fmt.Sscanf(query.Range.After, loadCursorFormat, &at.digest, &at.files, &at.records)
	}
	if err != nil || at.digest != t.loadMark.Digest {
		return source.Chunk{}, source.Errorf(source.ErrGap, "the full-load files in %q changed while they were published", t.loadFolder)
	}
	if query.Range.After == "" {
		if err := s.checkUnique(ctx, t, query); err != nil {
			return source.Chunk{}, err
		}
	}
	w := s.watchOf(t)
	stream := w.load.Swap(nil)
	if stream == nil || stream.capture != query.Capture || stream.at != at {
		stream.close()
		stream = &loadStream{capture: query.Capture, at: at}
	}
	chunk, err := s.readLoad(ctx, t, stream, query.Limit)
	if err != nil || ctx.Err() != nil {
		stream.close()
		return source.Chunk{}, cmp.Or(ctx.Err(), err)
	}
	w.load.Swap(stream).close()
	if len(query.Filled) > 0 {
		chunk.Rows = slices.DeleteFunc(chunk.Rows, func(row source.Row) bool { return !isFilled(row, query) })
	}
	return chunk, nil
}

func isFilled(row source.Row, query source.RowQuery) bool {
	for i, c := range query.Capture.Columns {
		if row[i].State != source.Null && slices.Contains(query.Filled, c.Name) {
			return true
		}
	}
	return false
}

// readLoad returns a chunk, which ends where a file does.
func (s *Source) readLoad(ctx context.Context, t *table, l *loadStream, limit source.Limit) (chunk source.Chunk, err error) {
	if l.at.files >= len(t.load) {
		return source.Chunk{Done: true, Release: func() {}}, nil
	}
	f := &t.load[l.at.files]
	if l.file == nil {
		l.file, err = s.open(ctx, t, f)
		if err != nil {
			return chunk, err
		}
		l.places, err = l.file.placesOf(t, l.capture, l.file.columns)
		if err != nil {
			return chunk, err
		}
	}
	d, stop := s.newDecoder(), l.file.serve(ctx)
	chunk.Rows, err = l.readRows(ctx, d, limit)
	stop()
	if err := s.verify(ctx, f, err); err != nil {
		return chunk, err
	}
	chunk.Visited = len(chunk.Rows)
	chunk.Bytes, chunk.Release = d.Bytes, d.Release
	chunk.Next, chunk.Done = l.at.String(), l.at.files == len(t.load)
	return chunk, nil
}

func (l *loadStream) readRows(ctx context.Context, d *decoder, limit source.Limit) (rows []source.Row, err error) {
	hasRoom := func() bool { return len(rows) == 0 || len(rows) < limit.Rows && d.Bytes < limit.Bytes }
	for ctx.Err() == nil && hasRoom() {
		more, err := l.file.advance()
		if err != nil {
			return nil, err
		}
		if !more {
			l.close()
			l.at.files, l.at.records = l.at.files+1, 0
			break
		}
		if l.file.passed <= l.at.records {
			continue
		}
		row, err := l.file.row(d, l.capture.Columns, l.places)
		if err != nil {
			return nil, err
		}
		if isBlank(row) && len(l.capture.Keys[0].Columns) > 0 {
			return nil, l.file.recordFault(errors.New("it has no value, not even a key"))
		}
		rows, l.at.records = append(rows, row), l.file.passed
	}
	return rows, ctx.Err()
}

func isBlank(row source.Row) bool {
	return !slices.ContainsFunc(row, func(v source.Value) bool { return v.State != source.Null })
}

// ScanTable reads the whole full load.
func (s *Source) ScanTable(ctx context.Context, query source.RowQuery, each func(source.Chunk) error) error {
	t, err := s.locate(query.Capture)
	if err != nil {
		return err
	}
	if err := s.checkUnique(ctx, t, query); err != nil {
		return err
	}
	return s.scanLoad(ctx, t, query, each)
}

func (s *Source) scanLoad(ctx context.Context, t *table, query source.RowQuery, each func(source.Chunk) error) error {
	stream := &loadStream{capture: query.Capture}
	defer stream.close()
	for {
		chunk, err := s.readLoad(ctx, t, stream, query.Limit)
		if err != nil {
			return err
		}
		if err := each(chunk); err != nil || chunk.Done {
			return err
		}
	}
}

// SplitRange never splits, as one reader parses rows faster than they are published.
func (s *Source) SplitRange(context.Context, source.RowQuery) (string, error) { return "", nil }

// EstimateRows takes all full-load files to be as dense as the first. It is zero without metadata.
func (s *Source) EstimateRows(ctx context.Context, capture *source.Capture) (int64, error) {
	t, err := s.locate(capture)
	if err != nil || len(t.load) == 0 || !t.load[0].hasMetadata() {
		return 0, err
	}
	first, err := s.readMetadata(ctx, &t.load[0])
	var bytes int64
	for _, f := range t.load {
		bytes += f.data.Size
	}
	return int64(float64(max(first.count, 0)) * float64(bytes) / float64(max(t.load[0].data.Size, 1))), err
}

// checkNumbers fails if a full-load file or a segment is missing. Files are named LOAD00000001, or
// LOAD_2_00000001 in a parallel load, and may count in decimal or in hex.
func checkNumbers(load []file) error {
	last := map[string]string{}
	for _, f := range load {
		name := strings.TrimPrefix(f.stem, "LOAD")
		split := strings.LastIndexByte(name, '_') + 1
		segment, number := name[:split], name[split:]
		follows := func(base int) bool {
			previous, _ := strconv.ParseUint(last[segment], base, 64) // zero before the first
			n, err := strconv.ParseUint(number, base, 64)
			return err == nil && n == previous+1
		}
		if !follows(10) && !follows(16) {
			return source.Errorf(source.ErrUnreadable, "the full-load file before %q is missing; %s", f.stemPath(), reloadRemedy)
		}
		last[segment] = number
	}
	for _, segment := range slices.Sorted(maps.Keys(last)) {
		follows := func(base int) bool {
			n, err := strconv.ParseUint(strings.Trim(segment, "_"), base, 64)
			return err == nil && (n <= 1 || last["_"+strings.ToUpper(strconv.FormatUint(n-1, base))+"_"] != "")
		}
		if segment != "" && !follows(10) && !follows(16) {
			return source.Errorf(source.ErrUnreadable, "the segment of the parallel load before %q has no files; put them back, "+
				"or reload the table in Replicate with segments that all have rows", path.Join(load[0].folder, "LOAD"+segment))
		}
	}
	return nil
}
