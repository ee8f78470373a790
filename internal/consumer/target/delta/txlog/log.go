package txlog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path"
	"time"

	"github.com/google/uuid"

	"github.com/ctcast/ctcast/internal/client/store"
)

// ErrConflict means that another writer took the version. Nothing was committed.
var ErrConflict = errors.New("another writer committed first")

const logFolder = "_delta_log"

// Log is a table's state at one version. It is not safe for concurrent use.
type Log struct {
	// Version is -1 while the table does not exist.
	Version  int64
	Protocol Protocol
	Metadata Metadata
	// Files are keyed by path, and Txns by application.
	Files map[string]Add
	Txns  map[string]Txn

	store  store.Store
	folder string
	// removed is keyed by Add.ID, and domains by name.
	removed map[string]Remove
	domains map[string]Domain
	// checkpointed is the newest version that is known to have a checkpoint.
	checkpointed int64
	// entry is the content of the commit that made Version, if it was read.
	entry []byte
}

// New returns the log of the table in a folder. Refresh reads it.
func New(s store.Store, folder string) *Log {
	return &Log{
		Version: -1, Files: map[string]Add{}, Txns: map[string]Txn{},
		store: s, folder: folder, removed: map[string]Remove{}, domains: map[string]Domain{},
	}
}

// Exists reports whether the table has been created.
func (l *Log) Exists() bool { return l.Version >= 0 }

// Locate returns the store's name for a data file's path.
func (l *Log) Locate(file string) (string, error) {
	uri, err := url.Parse(file)
	if err != nil || uri.Scheme != "" || !fs.ValidPath(uri.Path) {
		return "", fmt.Errorf("the log names the file %q outside the table's folder, as a shallow clone does; replay into a new folder", file)
	}
	return path.Join(l.folder, uri.Path), nil
}

func (l *Log) logName(name string) string { return path.Join(l.folder, logFolder, name) }

func (l *Log) commitName(version int64) string { return l.logName(fmt.Sprintf("%020d.json", version)) }

// Refresh moves to the newest version.
func (l *Log) Refresh(ctx context.Context) error {
	continuous, err := l.stillInLog(ctx)
	if err != nil {
		return err
	}
	if continuous {
		return l.readOn(ctx)
	}
	fresh := New(l.store, l.folder)
	if err := fresh.load(ctx); err != nil {
		return err
	}
	*l = *fresh
	return nil
}

// stillInLog reports whether the commit that was read last is still there. If
// not, the log was trimmed or replaced, and a free next version proves nothing.
func (l *Log) stillInLog(ctx context.Context) (bool, error) {
	if l.entry == nil {
		return false, nil
	}
	entry, err := l.store.Read(ctx, l.commitName(l.Version))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return bytes.Equal(entry, l.entry), err
}

func (l *Log) load(ctx context.Context) error {
	listing, err := l.list(ctx)
	if err != nil || listing.newest < 0 {
		return err
	}
	if version, parts := listing.newestCheckpoint(listing.newest); parts != nil {
		if err := l.readCheckpoint(ctx, version, parts); err != nil {
			return err
		}
	}
	if err := l.readOn(ctx); err != nil {
		return err
	}
	if l.Version < listing.newest {
		return fmt.Errorf("the log has version %d, but neither version %d nor a checkpoint after it; "+
			"restore the missing file, or replay into a new folder", listing.newest, l.Version+1)
	}
	return nil
}

func (l *Log) readOn(ctx context.Context) error {
	for {
		entry, actions, err := l.readEntry(ctx, l.commitName(l.Version+1))
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		l.advance(entry, actions)
	}
}

func (l *Log) readEntry(ctx context.Context, name string) (entry []byte, actions []Action, err error) {
	entry, err = l.store.Read(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	actions, err = parseCommit(entry)
	if err != nil {
		return nil, nil, fmt.Errorf("%s is damaged; restore it, or replay into a new folder: %w", name, err)
	}
	return entry, actions, nil
}

// Backward hands over the commits from the newest on, until each returns false or the log has no more.
func (l *Log) Backward(ctx context.Context, each func(version int64, actions []Action) bool) error {
	for version := l.Version; version >= 0; version-- {
		_, actions, err := l.readEntry(ctx, l.commitName(version))
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil || !each(version, actions) {
			return err
		}
	}
	return nil
}

// Checkpointed returns the version of the checkpoint on which the state rests, or 0.
func (l *Log) Checkpointed() int64 { return l.checkpointed }

func parseCommit(entry []byte) ([]Action, error) {
	var actions []Action
	for decoder := json.NewDecoder(bytes.NewReader(entry)); ; {
		var action Action
		switch err := decoder.Decode(&action); {
		case err == nil:
			actions = append(actions, action)
		case !errors.Is(err, io.EOF):
			return nil, err
		case len(actions) == 0:
			return nil, errors.New("it is empty")
		default:
			return actions, nil
		}
	}
}

func (l *Log) advance(entry []byte, actions []Action) {
	for _, action := range actions {
		l.apply(action)
	}
	l.Version++
	l.entry = entry
}

func (l *Log) apply(action Action) {
	switch {
	case action.Protocol != nil:
		l.Protocol = *action.Protocol
	case action.Metadata != nil:
		l.Metadata = *action.Metadata
	case action.Txn != nil:
		l.Txns[action.Txn.AppID] = *action.Txn
	case action.Add != nil:
		l.Files[action.Add.Path] = *action.Add
		delete(l.removed, action.Add.ID())
	case action.Remove != nil:
		l.removed[action.Remove.id()] = *action.Remove
		// The same commit may have added the path again, with another deletion vector.
		if live := l.Files[action.Remove.Path]; live.ID() == action.Remove.id() {
			delete(l.Files, action.Remove.Path)
		}
	case action.Domain != nil && action.Domain.Removed:
		delete(l.domains, action.Domain.Name)
	case action.Domain != nil:
		l.domains[action.Domain.Name] = *action.Domain
	}
}

// Commit writes the version after l.Version. After any error but ErrConflict
// the commit may yet have happened, which a later Refresh shows.
func (l *Log) Commit(ctx context.Context, info CommitInfo, actions []Action) error {
	info.Timestamp = time.Now().UnixMilli()
	info.Engine = "ctcast"
	info.ID = uuid.NewString()
	if info.Parameters == nil {
		info.Parameters = map[string]string{}
	}
	actions, err := l.withRowIDs(actions)
	if err != nil {
		return err
	}
	var entry bytes.Buffer
	encoder := json.NewEncoder(&entry)
	for _, action := range append([]Action{{CommitInfo: &info}}, actions...) {
		if err := encoder.Encode(action); err != nil {
			return err
		}
	}
	if err := l.create(ctx, l.commitName(l.Version+1), entry.Bytes()); err != nil {
		return err
	}
	l.advance(entry.Bytes(), actions)
	return nil
}

// create decides by the file's content whether a failed write succeeded. Even "it
// exists" may be the answer to the client's own retry, after a lost reply.
func (l *Log) create(ctx context.Context, name string, entry []byte) error {
	failure := store.Put(ctx, l.store, name, entry)
	if failure == nil {
		return nil
	}
	switch found, err := l.store.Read(ctx, name); {
	case err != nil:
		return fmt.Errorf("write %s: %w", name, failure)
	case bytes.Equal(found, entry):
		return nil
	default:
		return ErrConflict
	}
}
