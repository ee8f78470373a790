package store

import (
	"bytes"
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"time"
)

const (
	contentType = "application/octet-stream"
	// patience is the time limit of each request, as the clouds' libraries set none. An
	// upload gets that time again for every patientBytes.
	patience     = 5 * time.Minute
	patientBytes = 8 << 20
	// largestPage is the most entries that every cloud lists at once.
	largestPage = 1000
)

// objects is what a bucket needs of a cloud.
type objects interface {
	// put stores all of the content or nothing.
	put(ctx context.Context, key string, content *io.SectionReader, mode putMode) error
	get(ctx context.Context, key string, part span) (io.ReadCloser, error)
	// stat leaves the entry's name to the caller.
	stat(ctx context.Context, key string) (Entry, error)
	// list returns a page of keys, and of prefixes up to a slash, and the next page's token if there is one.
	list(ctx context.Context, query listQuery) (page []Entry, next string, err error)
	remove(ctx context.Context, key string) error
}

// listQuery asks for what follows a prefix. The other fields may be zero.
type listQuery struct {
	prefix string
	// start lets the server leave out the keys up to it.
	start    string
	token    string
	pageSize int32
}

type putMode int

const (
	ifAbsent putMode = iota
	overwrite
)

// span is a part of an object, or all of it if zero.
type span struct{ offset, length int64 }

type bucket struct {
	objects objects
	// root is empty or ends with a slash.
	root string
}

func openBucket(ctx context.Context, location string) (Store, error) {
	address, root, err := bucketAddress(location)
	if err != nil {
		return nil, err
	}
	// A library may keep the context, to renew its credentials with.
	cloud, err := openCloud(context.WithoutCancel(ctx), address)
	if err != nil {
		return nil, cloudFault(err)
	}
	return bucket{cloud, asPrefix(root)}, nil
}

func asPrefix(folder string) string {
	if folder == "" {
		return ""
	}
	return folder + "/"
}

func (b bucket) Create(ctx context.Context, name string) (Draft, error) {
	content, err := newScratch()
	if err != nil {
		return nil, err
	}
	return &bucketDraft{content: content, upload: func(size int64) error {
		return b.put(ctx, name, io.NewSectionReader(content.file, 0, size), ifAbsent)
	}}, nil
}

func (b bucket) Replace(ctx context.Context, name string, data []byte) error {
	return b.put(ctx, name, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), overwrite)
}

func (b bucket) put(ctx context.Context, name string, content *io.SectionReader, mode putMode) error {
	ctx, cancel := context.WithTimeout(ctx, patience*time.Duration(1+content.Size()/patientBytes))
	defer cancel()
	return bucketError(b.objects.put(ctx, b.root+name, content, mode))
}

func (b bucket) Read(ctx context.Context, name string) (data []byte, err error) {
	err = b.get(ctx, name, span{}, func(from io.Reader) (err error) {
		data, err = io.ReadAll(from)
		return err
	})
	return data, err
}

func (b bucket) get(ctx context.Context, name string, part span, read func(io.Reader) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	from, err := b.objects.get(ctx, b.root+name, part)
	if err != nil {
		return bucketError(err)
	}
	return bucketError(errors.Join(read(from), from.Close()))
}

func (b bucket) ReadAt(ctx context.Context, name string, data []byte, offset int64) error {
	if len(data) == 0 {
		return nil // An empty range would ask for the whole object.
	}
	return b.get(ctx, name, span{offset, int64(len(data))}, func(from io.Reader) error {
		_, err := io.ReadFull(from, data)
		return err
	})
}

func (b bucket) Stat(ctx context.Context, name string) (Entry, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	entry, err := b.objects.stat(ctx, b.root+name)
	entry.Name = path.Base(name)
	return entry, bucketError(err)
}

func (b bucket) Open(ctx context.Context, name string) (File, error) {
	entry, err := b.Stat(ctx, name)
	if err != nil {
		return nil, err
	}
	return newSpool(entry.Size, func(to io.Writer, offset, length int64) error {
		return b.get(ctx, name, span{offset, length}, func(from io.Reader) error {
			_, err := io.CopyN(to, from, length)
			return err
		})
	})
}

func (b bucket) List(ctx context.Context, folder string) ([]Entry, error) {
	return b.ListAfter(ctx, folder, "", 0)
}

func (b bucket) ListAfter(ctx context.Context, folder, after string, limit int) ([]Entry, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	query := listQuery{prefix: b.root + asPrefix(folder)}
	if after != "" {
		query.start = query.prefix + after
	}
	if limit > 0 {
		query.pageSize = int32(min(limit+1, largestPage)) // Some clouds list the start too.
	}
	var entries []Entry
	for more := true; more; {
		page, next, err := b.objects.list(ctx, query)
		if err != nil {
			return nil, cloudFault(err)
		}
		for _, entry := range page {
			entry.Name = strings.TrimSuffix(strings.TrimPrefix(entry.Name, query.prefix), "/")
			// This also drops the empty object with which some tools mark the folder itself.
			if entry.Name > after {
				entries = append(entries, entry)
			}
		}
		query.token = next
		more = next != "" && (limit == 0 || len(entries) < limit)
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	if limit > 0 {
		entries = entries[:min(limit, len(entries))]
	}
	return entries, nil
}

func (b bucket) Delete(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return unlessMissing(bucketError(b.objects.remove(ctx, b.root+name)))
}

func (bucket) Close() error { return nil }

// bucketDraft is sent in one request, so no parts are ever left in the bucket.
type bucketDraft struct {
	content *scratch
	size    int64
	upload  func(size int64) error
}

func (d *bucketDraft) Write(data []byte) (int, error) {
	n, err := d.content.file.Write(data)
	d.size += int64(n)
	return n, err
}

func (d *bucketDraft) Publish() error {
	defer d.Discard()
	return d.upload(d.size)
}

func (d *bucketDraft) Discard() { _ = d.content.Close() }
