// Package store reads and writes files on a disk or in a bucket. Of several
// writers that create the same name through it, exactly one succeeds, and nobody
// sees half of that file.
package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"
)

// Store holds files under names whose parts are separated by slashes. Errors
// match fs.ErrNotExist and fs.ErrExist where those apply.
type Store interface {
	// Create starts a file that must not exist yet.
	Create(ctx context.Context, name string) (Draft, error)
	// Replace writes a small file whether or not it exists.
	Replace(ctx context.Context, name string, data []byte) error
	// Read returns a small file.
	Read(ctx context.Context, name string) ([]byte, error)
	// Open opens a file of any size. The context covers the reads too.
	Open(ctx context.Context, name string) (File, error)
	// ReadAt fills data from an offset of a file, in one request and without a
	// temporary file. It fails if the file ends sooner.
	ReadAt(ctx context.Context, name string, data []byte, offset int64) error
	// Stat describes a file as a listing does, and on a disk also a folder.
	Stat(ctx context.Context, name string) (Entry, error)
	// List returns what is directly in a folder, sorted by name. A folder that
	// does not exist is empty.
	List(ctx context.Context, folder string) ([]Entry, error)
	// ListAfter returns the entries of List whose names sort after the given one:
	// the first limit of them, or all if that is 0. A bucket is not asked for the others.
	ListAfter(ctx context.Context, folder, after string, limit int) ([]Entry, error)
	// Delete removes a file if it exists.
	Delete(ctx context.Context, name string) error
	Close() error
}

// Draft is a file that nobody else can see yet. The caller must Publish or Discard it.
type Draft interface {
	io.Writer
	// Publish makes the file visible and durable, or fails with fs.ErrExist.
	Publish() error
	Discard()
}

// File is an open file. It is not safe for concurrent use.
type File interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// Entry is a file or a folder, named without the folder that holds it.
type Entry struct {
	Name     string
	Folder   bool
	Modified time.Time
	Size     int64
	// Version changes when a file's content does. It is the ETag or generation of
	// an object, and on a disk the time of the last change.
	Version string
}

// Open returns the store at a path or at a bucket's URL. It creates nothing.
func Open(ctx context.Context, location string) (Store, error) {
	scheme, path, isURL := strings.Cut(location, "://")
	switch {
	case location == "":
		return nil, errors.New("the location is missing; give a folder or a bucket, such as ./data or s3://bucket/data")
	case !isURL:
		return openDisk(location)
	case strings.EqualFold(scheme, "file"):
		return openDisk(path)
	default:
		return openBucket(ctx, location)
	}
}

// Put creates a small file that must not exist yet.
func Put(ctx context.Context, s Store, name string, data []byte) error {
	draft, err := s.Create(ctx, name)
	if err != nil {
		return err
	}
	return writeAndPublish(draft, data)
}

func writeAndPublish(draft Draft, data []byte) error {
	if _, err := draft.Write(data); err != nil {
		draft.Discard()
		return err
	}
	return draft.Publish()
}

// Probe fails unless the store can be written and refuses to create a file
// twice. Some S3-compatible servers ignore the condition without a word.
func Probe(ctx context.Context, s Store) (err error) {
	name := "_probe-" + rand.Text()
	if err := Put(ctx, s, name, []byte("first")); err != nil {
		return fmt.Errorf("cannot write there; check the location, the credentials and their rights: %w", err)
	}
	defer func() { err = errors.Join(err, s.Delete(ctx, name)) }()
	switch err := Put(ctx, s, name, []byte("second")); {
	case err == nil:
		return errors.New("the store ignores conditional writes (If-None-Match), so two writers could overwrite each other's files; upgrade the server or use another")
	case errors.Is(err, fs.ErrExist):
		return nil
	default:
		return err
	}
}
