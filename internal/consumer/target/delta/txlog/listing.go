package txlog

import (
	"context"
	"regexp"
	"strconv"

	"github.com/ctcast/ctcast/internal/client/store"
)

var (
	versionedName = regexp.MustCompile(`^(\d{20})\.(json|crc|checkpoint\..+)$`)
	// checkpointName captures the number of parts, if there are several. A V2 checkpoint may have a UUID.
	checkpointName = regexp.MustCompile(`^\d{20}\.checkpoint(?:\.\d{10}\.(\d{10})|\.[0-9a-f-]{36})?\.(?:parquet|json)$`)
)

// listing is the log's files that belong to a version, oldest first.
type listing struct {
	files  []versionedFile
	newest int64
}

type versionedFile struct {
	store.Entry
	version int64
}

func (l *Log) list(ctx context.Context) (listing, error) {
	entries, err := l.store.List(ctx, l.logName(""))
	found := listing{newest: -1}
	for _, entry := range entries {
		match := versionedName.FindStringSubmatch(entry.Name)
		if match == nil {
			continue
		}
		if version, err := strconv.ParseInt(match[1], 10, 64); err == nil {
			found.files = append(found.files, versionedFile{entry, version})
			found.newest = max(found.newest, version)
		}
	}
	return found, err
}

// newestCheckpoint returns the files of the last complete checkpoint up to a
// version, or none.
func (found listing) newestCheckpoint(limit int64) (version int64, names []string) {
	type checkpoint struct {
		version int64
		parts   int
	}
	seen := map[checkpoint][]string{}
	for _, file := range found.files {
		match := checkpointName.FindStringSubmatch(file.Name)
		if match == nil || file.version > limit {
			continue
		}
		c := checkpoint{file.version, 1}
		if parts, err := strconv.Atoi(match[1]); err == nil {
			c.parts = parts
		}
		if match[1] == "" {
			version, names = c.version, []string{file.Name}
			continue
		}
		seen[c] = append(seen[c], file.Name)
		if len(seen[c]) == c.parts {
			version, names = c.version, seen[c]
		}
	}
	return version, names
}
