package files

import (
	"context"
	"fmt"
	"hash/crc32"
	"iter"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/ctcast/ctcast/internal/client/store"
	"github.com/ctcast/ctcast/source"
)

// pageEntries is the most that one request lists while files are followed.
const pageEntries = 256

// file is a data file and its metadata file, either of which may be absent.
type file struct {
	// folder is the one that holds it, and stem its name up to the first period.
	folder, stem   string
	data, metadata store.Entry
	// draft says that it is still being written or compressed.
	draft bool
	// stamp is empty for a full-load file.
	stamp stamp
}

func (f *file) hasData() bool     { return f.data.Name != "" }
func (f *file) hasMetadata() bool { return f.metadata.Name != "" }

func (f *file) dataPath() string     { return path.Join(f.folder, f.data.Name) }
func (f *file) metadataPath() string { return path.Join(f.folder, f.metadata.Name) }
func (f *file) stemPath() string     { return path.Join(f.folder, f.stem) }

// fingerprint changes when the data does.
func (f *file) fingerprint() uint32 {
	return crc32.ChecksumIEEE(fmt.Appendln(nil, f.data.Name, f.data.Size, f.data.Version))
}

// modified is when the later of its two parts was written.
func (f *file) modified() time.Time {
	if f.metadata.Modified.After(f.data.Modified) {
		return f.metadata.Modified
	}
	return f.data.Modified
}

// add takes an entry of the folder to the last of the files, or to a new one.
func add(files []file, folder string, entry store.Entry) []file {
	stem, _, _ := strings.Cut(entry.Name, ".")
	isNew := len(files) == 0 || files[len(files)-1].stem != stem || files[len(files)-1].folder != folder
	if isNew {
		files = append(files, file{folder: folder, stem: stem})
	}
	f := &files[len(files)-1]
	switch extension := strings.ToLower(path.Ext(entry.Name)); {
	case extension == ".dfm":
		f.metadata = entry
	case extension == ".tmp", f.hasData():
		f.draft = true
	default:
		f.data = entry
	}
	return files
}

// listLoad returns a table's full-load files.
func (s *Source) listLoad(ctx context.Context, folder string) (files []file, err error) {
	// Apply Changes adds ever more files to this folder, whose names sort before these.
	const prefix = "LOAD"
	entries, err := s.store.ListAfter(ctx, folder, prefix, 0)
	for _, entry := range entries {
		if !entry.Folder && strings.HasPrefix(entry.Name, prefix) {
			files = add(files, folder, entry)
		}
	}
	return files, storeFault(folder, err)
}

// storeLag is more than the name of a file of Apply Changes can be ahead of that of the
// change file with the same changes.
const storeLag = time.Hour

// checkStored fails if Apply Changes has written changes to a table's own folder that
// Store Changes has not. The newest change files come newest first.
func (s *Source) checkStored(ctx context.Context, t *table, newest []file) error {
	const layout = "20060102-150405"
	// The files of earlier loads may remain.
	since := t.loadBegan
	if len(newest) > 0 {
		stored, _ := time.Parse(layout, newest[0].stamp.String()[:len(layout)]) // zero if it is no time
		since = slices.MaxFunc([]time.Time{since, stored.Add(storeLag)}, time.Time.Compare)
	}
	entries, err := s.store.ListAfter(ctx, t.loadFolder, since.Format(layout), 1)
	if err != nil || len(entries) == 0 {
		return storeFault(t.loadFolder, err)
	}
	first := entries[0]
	stem, _, _ := strings.Cut(first.Name, ".")
	_, isApplied := parseStamp(stem)
	// Its change file may be on its way.
	age := time.Since(first.Modified)
	if !isApplied || 0 <= age && age < s.cfg.Settle {
		return nil
	}
	return source.Errorf(source.ErrUnreadable, "file %q is one of Apply Changes, which ctcast does not read, and folder %q lacks its changes; "+
		"turn on Store Changes in the task and reload the table, or set --qlik-suffix to the task's suffix", path.Join(t.loadFolder, first.Name), t.changeFolder)
}

// listChanges returns the change files after one whose stemPath is given, or from
// the first on. It returns the first most of them, or all if that is 0.
func (s *Source) listChanges(ctx context.Context, folder, after string, most int) (files []file, err error) {
	// A period sorts before all digits, so this passes both parts of the file.
	start := strings.TrimPrefix(after, folder+"/") + ".~"
	for found, err := range s.walk(ctx, folder, start, min(2*most+min(most, 1), pageEntries)) {
		if err != nil {
			return nil, storeFault(folder, err)
		}
		stem, _, _ := strings.Cut(found.Name, ".")
		at, named := parseStamp(stem)
		isForeign := isHidden(found.Name) || formatOf(found.Name) == 0
		if !named && isForeign {
			continue
		}
		if !named {
			return nil, source.Errorf(source.ErrUnreadable, "file %q is not named by a time, as in 20300131-235959123.csv, so its place among the changes is not known; "+
				"move it out of the folder", path.Join(found.folder, found.Name))
		}
		files = add(files, found.folder, found.Entry)
		last := len(files) - 1
		files[last].stamp = at
		if last > 0 && at <= files[last-1].stamp {
			return nil, source.Errorf(source.ErrUnreadable, "the time in the name of %q is not after that of %q, which comes before it; "+
				"move each to the partition of its time", files[last].stemPath(), files[last-1].stemPath())
		}
		if most > 0 && len(files) > most {
			return files[:most], nil
		}
	}
	return files, nil
}

func isHidden(name string) bool { return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") }

// isPartition reports whether an entry is a folder such as 20170313T123000_20170313T170000.
func isPartition(entry store.Entry) bool {
	return entry.Folder && '0' <= entry.Name[0] && entry.Name[0] <= '9'
}

type placedEntry struct {
	store.Entry
	folder string
}

// walk yields the files of a folder and of its partitions whose paths in it follow
// start. It asks for pageSize entries at a time, or for all if that is 0.
func (s *Source) walk(ctx context.Context, folder, start string, pageSize int) iter.Seq2[placedEntry, error] {
	return func(yield func(placedEntry, error) bool) {
		enter := func(partition, start string) bool {
			for found, err := range s.walk(ctx, path.Join(folder, partition), start, pageSize) {
				if !yield(found, err) {
					return false
				}
			}
			return true
		}
		after, rest, inPartition := strings.Cut(start, "/")
		if inPartition && !enter(after, rest) {
			return
		}
		for {
			entries, err := s.store.ListAfter(ctx, folder, after, pageSize)
			if err != nil {
				yield(placedEntry{}, err)
				return
			}
			for _, entry := range entries {
				goOn := true
				if isPartition(entry) {
					goOn = enter(entry.Name, "")
				} else if !entry.Folder {
					goOn = yield(placedEntry{entry, folder}, nil)
				}
				if !goOn {
					return
				}
			}
			if pageSize == 0 || len(entries) < pageSize {
				return
			}
			after = entries[len(entries)-1].Name
		}
	}
}

// newestFiles is how many of a change folder's last files are kept in view.
const newestFiles = 4

// listNewest returns the last change files. It lists only from those that it returned before.
func (s *Source) listNewest(ctx context.Context, t *table) ([]file, error) {
	w := s.watchOf(t)
	w.mu.Lock()
	after := w.newestAfter
	w.mu.Unlock()
	files, after, err := s.listEnd(ctx, t.changeFolder, after)
	if err == nil && len(files) == 0 && after != "" {
		files, after, err = s.listEnd(ctx, t.changeFolder, "")
	}
	if err != nil {
		return nil, err
	}
	if older := len(files) - newestFiles; older > 0 {
		after, files = files[older-1].stemPath(), slices.Clone(files[older:])
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.newestAfter = after
	return files, nil
}

// listEnd returns some last files, and a name after which they all follow. It
// halves the time in which they can lie, and so passes over most that precede them.
func (s *Source) listEnd(ctx context.Context, folder, after string) ([]file, string, error) {
	const enough = 8 * newestFiles
	files, err := s.listChanges(ctx, folder, after, enough)
	if err != nil || len(files) < enough {
		return files, after, err
	}
	// No clock that names files is further ahead than this.
	latest := time.Now().Add(48 * time.Hour)
	for {
		// Entering a partition at a file keeps the rest of that partition in view.
		after = files[enough-newestFiles-1].stemPath()
		name, _, _ := strings.Cut(strings.TrimPrefix(after, folder+"/"), "/")
		layout := "20060102" + name[min(len(name), 8):min(len(name), 9)] + "150405"
		earliest, err := time.Parse(layout, name[:min(len(name), len(layout))])
		if err != nil || latest.Sub(earliest) < 2*time.Second {
			break
		}
		middle := earliest.Add(latest.Sub(earliest) / 2)
		later, err := s.listChanges(ctx, folder, middle.Format(layout), enough)
		if err != nil {
			return nil, "", err
		}
		if len(later) == enough && later[0].stamp > files[0].stamp {
			files = later
		} else {
			latest = middle
		}
	}
	files, err = s.listChanges(ctx, folder, after, 0)
	return files, after, err
}
