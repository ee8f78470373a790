package delta

import (
	"context"
	"maps"
	"math"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/ctcast/ctcast/internal/consumer/target/delta/datafile"
	"github.com/ctcast/ctcast/internal/consumer/target/delta/txlog"
)

const (
	// checksumTag holds the checksum of a file's rows, in hex.
	checksumTag = "ctcast.checksum"

	sealRowsApp  = "ctcast/seal/rows"
	sealFilesApp = "ctcast/seal/files"
	// sealBatchApp is the batch that the seal belongs to. Earlier releases leave it behind.
	sealBatchApp = "ctcast/seal/batch"
)

// seal describes what ctcast's last commit left in a table. The offsets are true
// only of those rows, and the log that would show a later change is not kept for ever.
type seal struct {
	// rows is the sum of the files' checksums.
	rows int64
	// files is a hash of their names. While it matches, no file needs to be read.
	files int64
}

// storable drops the bit that would make a txn's version negative.
func storable(sum uint64) int64 { return int64(sum & math.MaxInt64) }

func (t *table) seal() (s seal, sealed bool) {
	txns := t.log.Txns
	batch, found := txns[sealBatchApp]
	return seal{rows: txns[sealRowsApp].Version, files: txns[sealFilesApp].Version}, found && batch.Version == txns[batchApp].Version
}

func hashNames(files map[string]txlog.Add) int64 {
	var sum uint64
	for _, file := range files {
		sum += xxhash.Sum64String(file.ID())
	}
	return storable(sum)
}

// sumRows reads those of the files that ctcast has not tagged, once each.
func (t *table) sumRows(ctx context.Context, files map[string]txlog.Add) (uint64, error) {
	stored, err := storedShape(t.log)
	if err != nil {
		return 0, err
	}
	var sum uint64
	for _, file := range inKeyOrder(files) {
		summary, err := t.summary(ctx, file, stored.columns)
		if err != nil {
			return 0, err
		}
		sum += summary.Checksum
	}
	return sum, nil
}

func (t *table) summary(ctx context.Context, file txlog.Add, columns []datafile.Column) (datafile.Summary, error) {
	summary, known := t.summaries[file.Path]
	if checksum, err := strconv.ParseUint(file.Tags[checksumTag], 16, 64); err == nil {
		summary, known = datafile.Summary{Checksum: checksum}, true
	}
	if known && file.Vector == nil {
		return summary, nil
	}
	err := t.read(ctx, file, func(content datafile.File) (err error) {
		summary, err = content.Summarize(columns)
		return err
	})
	if err == nil {
		t.summaries[file.Path] = summary
	}
	return summary, err
}

// ambiguous returns those of the files whose dates Spark is known to misread.
func (t *table) ambiguous(files map[string]txlog.Add) map[string]txlog.Add {
	found := maps.Clone(files)
	maps.DeleteFunc(found, func(path string, _ txlog.Add) bool { return !t.summaries[path].Ambiguous })
	return found
}

// sealVersions returns the txns that seal the table as the revision leaves it.
func (r *revision) sealVersions(ctx context.Context, batch int64) (map[string]int64, error) {
	t := r.table
	// Another engine may have compacted the table since the revision began.
	files := maps.Clone(t.log.Files)
	maps.DeleteFunc(files, func(path string, _ txlog.Add) bool {
		_, removed := r.removed[path]
		return removed
	})
	maps.Copy(files, r.added)
	rows, err := r.sumAfter(ctx, files)
	if err != nil {
		return nil, err
	}
	next := seal{rows: storable(rows), files: hashNames(files)}
	if len(t.ambiguous(files)) > 0 {
		next.files = 0 // So they are found again, should upkeep fail to rewrite them.
	}
	return map[string]int64{sealRowsApp: next.rows, sealFilesApp: next.files, sealBatchApp: batch}, nil
}

// sumAfter spares reading the files that stay, where the seal covers them.
func (r *revision) sumAfter(ctx context.Context, files map[string]txlog.Add) (uint64, error) {
	before, sealed := r.table.seal()
	if !sealed || r.exhaustive {
		return r.table.sumRows(ctx, files)
	}
	added, err := r.table.sumRows(ctx, r.added)
	if err != nil {
		return 0, err
	}
	removed, err := r.table.sumRows(ctx, r.removed)
	return uint64(before.rows) + added - removed, err
}
