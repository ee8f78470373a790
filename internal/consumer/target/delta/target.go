// Package delta replays into Delta Lake: a table for each source table, in the
// folder schema/table of a directory or a bucket.
//
// Writing is copy-on-write. A batch rewrites the files that hold its keys, and
// one log entry swaps them in and records the Kafka offsets as txn actions. That
// entry is created only if its version is free, which is all the locking there
// is: a crash or a lost race leaves files that no version names.
package delta

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/ctcast/ctcast/internal/client/store"
	"github.com/ctcast/ctcast/internal/consumer/target"
)

// batchInterval is long because even one changed row rewrites a whole file.
const batchInterval = time.Minute

// limits are the sizes that shape a table's files.
type limits struct {
	// bufferBytes is how much a batch holds in memory, over all its tables.
	bufferBytes int
	// A file ends at fileBytes, and is small below a quarter of that.
	fileBytes int64
	// smallFiles is how many small files it takes to be worth compacting them.
	smallFiles int
}

func (l limits) small(size int64) bool { return size < l.fileBytes/4 }

type lake struct {
	store  store.Store
	onDisk bool
	limits limits
	logger *slog.Logger
	// tables is keyed by folder.
	tables map[string]*table
	probed bool
}

// Open returns the target at a URL such as delta:./lake or delta:s3://bucket/lake.
// Upkeep that fails is reported to the logger.
func Open(ctx context.Context, url string, logger *slog.Logger) (target.Target, error) {
	_, location, _ := strings.Cut(url, ":")
	if strings.HasPrefix(location, "///") {
		location = location[2:]
	}
	files, err := store.Open(ctx, location)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", target.ErrURL, err)
	}
	return &lake{
		store: files, onDisk: store.OnDisk(files), logger: logger, tables: map[string]*table{},
		limits: limits{bufferBytes: 48 << 20, fileBytes: 32 << 20, smallFiles: 16},
	}, nil
}

func (*lake) Traits() target.Traits { return target.Traits{Interval: batchInterval} }

func (l *lake) Close() error { return l.store.Close() }

func (l *lake) Progress(ctx context.Context, names []target.Name) ([]target.Progress, error) {
	progress := make([]target.Progress, len(names))
	owners := map[string]target.Name{}
	for i, name := range names {
		folder := folderOf(name)
		if other, taken := owners[folder]; taken && other != name {
			return nil, fmt.Errorf("%w: %s and %s would share the folder %q; replay one of them under another name",
				target.ErrShape, other, name, folder)
		}
		owners[folder] = name
		t, err := l.load(ctx, name)
		if err != nil {
			return nil, err
		}
		progress[i], err = t.progress(ctx)
		if err != nil {
			return nil, t.fault(err)
		}
		progress[i].Altered = t.fault(progress[i].Altered)
	}
	return progress, nil
}

func (l *lake) Begin(ctx context.Context, from map[target.Name]target.Progress) (target.Tx, error) {
	if !l.probed {
		if err := store.Probe(ctx, l.store); err != nil {
			return nil, classify(err)
		}
		l.probed = true
	}
	b := &batch{limits: l.limits, logger: l.logger, revisions: map[target.Name]*revision{}}
	for name, progress := range from {
		t, err := l.load(ctx, name)
		if err != nil {
			return nil, err
		}
		if err := t.checkVacant(ctx); err != nil {
			return nil, t.fault(err)
		}
		b.revisions[name], err = t.revise(ctx, progress)
		if err != nil {
			return nil, t.fault(err)
		}
	}
	return b, nil
}

// load returns a table at its newest version, whether or not it exists.
func (l *lake) load(ctx context.Context, name target.Name) (*table, error) {
	folder := folderOf(name)
	t := l.tables[folder]
	if t == nil {
		t = newTable(l.store, folder, l.limits)
		l.tables[folder] = t
	}
	return t, t.fault(t.refresh(ctx))
}

// classify marks the store's temporary faults for replay.
func classify(err error) error {
	if errors.Is(err, store.ErrUnavailable) {
		return fmt.Errorf("%w: %w", target.ErrUnavailable, err)
	}
	return err
}
