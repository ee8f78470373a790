package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
)

// DraftSuffix ends the names of unpublished files, which a crash can leave on a disk.
const DraftSuffix = ".draft"

// disk publishes with a hard link. With a check and then a rename, two processes
// could both win.
type disk struct{ root string }

func openDisk(path string) (Store, error) {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is a file; give a folder", path)
	}
	root, err := filepath.Abs(path)
	return disk{root}, err
}

// OnDisk reports whether a store's names must suit a file system.
func OnDisk(s Store) bool {
	_, ok := s.(disk)
	return ok
}

func (d disk) path(name string) string { return filepath.Join(d.root, filepath.FromSlash(name)) }

func (d disk) Create(_ context.Context, name string) (Draft, error) {
	return newDiskDraft(d.path(name), os.Link)
}

func (d disk) Replace(_ context.Context, name string, data []byte) error {
	draft, err := newDiskDraft(d.path(name), os.Rename)
	if err != nil {
		return err
	}
	return writeAndPublish(draft, data)
}

func (d disk) Read(_ context.Context, name string) ([]byte, error) { return os.ReadFile(d.path(name)) }

func (d disk) Open(_ context.Context, name string) (File, error) {
	file, err := os.Open(d.path(name))
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return diskFile{file, info.Size()}, nil
}

func (d disk) ReadAt(_ context.Context, name string, data []byte, offset int64) error {
	file, err := os.Open(d.path(name))
	if err != nil {
		return err
	}
	_, err = file.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("read %s: %w", name, io.ErrUnexpectedEOF)
	}
	return errors.Join(err, file.Close())
}

func (d disk) Stat(_ context.Context, name string) (Entry, error) {
	info, err := os.Stat(d.path(name))
	if err != nil {
		return Entry{}, err
	}
	entry := Entry{Name: info.Name(), Folder: info.IsDir(), Modified: info.ModTime()}
	if !entry.Folder {
		entry.Size, entry.Version = info.Size(), strconv.FormatInt(info.ModTime().UnixNano(), 10)
	}
	return entry, nil
}

func (d disk) List(ctx context.Context, folder string) ([]Entry, error) {
	return d.ListAfter(ctx, folder, "", 0)
}

func (d disk) ListAfter(ctx context.Context, folder, after string, limit int) ([]Entry, error) {
	found, err := os.ReadDir(d.path(folder))
	if err != nil {
		return nil, unlessMissing(err)
	}
	var entries []Entry
	for _, file := range found {
		if limit > 0 && len(entries) == limit {
			break
		}
		if file.Name() <= after {
			continue
		}
		entry, err := d.Stat(ctx, filepath.Join(folder, file.Name()))
		if unlessMissing(err) != nil {
			return nil, err
		}
		if err == nil {
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

func (d disk) Delete(_ context.Context, name string) error {
	return unlessMissing(os.Remove(d.path(name)))
}

func (disk) Close() error { return nil }

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

type diskFile struct {
	*os.File
	size int64
}

func (f diskFile) Size() int64 { return f.size }

type diskDraft struct {
	*os.File
	final string
	// place gives the file its final name: a link fails if that is taken.
	place func(from, to string) error
}

func newDiskDraft(path string, place func(from, to string) error) (Draft, error) {
	folder := filepath.Dir(path)
	if err := makeFolder(folder); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(folder, "."+rand.Text()+DraftSuffix), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	return &diskDraft{File: file, final: path, place: place}, nil
}

func (d *diskDraft) Publish() error {
	defer d.Discard()
	if err := errors.Join(d.Sync(), d.Close()); err != nil {
		return err
	}
	if err := d.place(d.Name(), d.final); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(d.final))
}

// Discard ignores errors, since a draft that stays behind harms no reader.
func (d *diskDraft) Discard() {
	_ = d.Close()
	_ = os.Remove(d.Name())
}

// makeFolder is os.MkdirAll whose result survives a power cut.
func makeFolder(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent)
}

func syncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil // Windows cannot sync a folder.
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
