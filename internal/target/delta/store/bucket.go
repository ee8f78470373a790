package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"strings"
	"time"

	"gocloud.dev/blob"
)

const (
	contentType = "application/octet-stream"
	// patience bounds each request, which the clouds' libraries do not.
	patience = 5 * time.Minute
)

type bucket struct{ blobs *blob.Bucket }

func openBucket(ctx context.Context, location string) (Store, error) {
	address, prefix, err := bucketAddress(location)
	if err != nil {
		return nil, err
	}
	// A driver may keep the context, to renew its credentials with.
	blobs, err := openCloud(context.WithoutCancel(ctx), address)
	if err != nil {
		return nil, cloudFault(err)
	}
	if prefix != "" {
		blobs = blob.PrefixedBucket(blobs, prefix+"/")
	}
	return bucket{blobs}, nil
}

// bucketAddress splits a location into gocloud's URL of the bucket and a folder in it.
func bucketAddress(location string) (*url.URL, string, error) {
	address, err := url.Parse(location)
	if err != nil || address.Host == "" {
		return nil, "", errors.New("the location is not a URL with a bucket, such as s3://bucket/lake")
	}
	prefix := strings.Trim(path.Clean("/"+address.Path), "/")
	address.Path, address.RawPath = "", ""
	switch address.Scheme {
	case "s3", "s3a":
		address.Scheme = "s3"
	case "gs":
	case "az", "azblob":
		address.Scheme = "azblob"
	case "abfs", "abfss":
		if err := toBlobEndpoint(address); err != nil {
			return nil, "", err
		}
	default:
		return nil, "", fmt.Errorf("%s:// is not a known store; use a path, s3://, gs://, az:// or abfss://", address.Scheme)
	}
	if address.User != nil {
		return nil, "", errors.New("the location holds credentials; give them in the store's own environment variables")
	}
	return address, prefix, nil
}

// toBlobEndpoint rewrites the address of a Data Lake file system to that of the
// same container in its account's Blob service.
func toBlobEndpoint(address *url.URL) error {
	account, domain, found := strings.Cut(address.Host, ".dfs.")
	if _, hasPassword := address.User.Password(); !found || hasPassword || address.User.Username() == "" {
		return errors.New("an abfss location has the form abfss://container@account.dfs.core.windows.net/folder")
	}
	query := address.Query()
	query.Set("storage_account", account)
	query.Set("domain", "blob."+domain)
	*address = url.URL{Scheme: "azblob", Host: address.User.Username(), RawQuery: query.Encode()}
	return nil
}

func (b bucket) Create(ctx context.Context, name string) (Draft, error) {
	ctx, cancel := context.WithCancel(ctx)
	writer, err := b.blobs.NewWriter(ctx, name, &blob.WriterOptions{ContentType: contentType, IfNotExist: true})
	if err != nil {
		cancel()
		return nil, bucketError(err)
	}
	return bucketDraft{writer, cancel}, nil
}

func (b bucket) Replace(ctx context.Context, name string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return bucketError(b.blobs.WriteAll(ctx, name, data, &blob.WriterOptions{ContentType: contentType}))
}

func (b bucket) Read(ctx context.Context, name string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	data, err := b.blobs.ReadAll(ctx, name)
	return data, bucketError(err)
}

func (b bucket) Open(ctx context.Context, name string) (File, error) {
	brief, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	attributes, err := b.blobs.Attributes(brief, name)
	if err != nil {
		return nil, bucketError(err)
	}
	return newSpool(attributes.Size, func(to io.Writer, offset, length int64) error {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		from, err := b.blobs.NewRangeReader(ctx, name, offset, length, nil)
		if err != nil {
			return bucketError(err)
		}
		_, err = io.CopyN(to, from, length)
		return bucketError(errors.Join(err, from.Close()))
	})
}

func (b bucket) List(ctx context.Context, folder string) ([]Entry, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if folder != "" {
		folder += "/"
	}
	var entries []Entry
	objects := b.blobs.List(&blob.ListOptions{Prefix: folder, Delimiter: "/"})
	for {
		object, err := objects.Next(ctx)
		if errors.Is(err, io.EOF) {
			return entries, nil
		}
		if err != nil {
			return nil, cloudFault(err)
		}
		if name := strings.TrimSuffix(strings.TrimPrefix(object.Key, folder), "/"); name != "" {
			entries = append(entries, Entry{Name: name, Folder: object.IsDir, Modified: object.ModTime})
		}
	}
}

func (b bucket) Delete(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return unlessMissing(bucketError(b.blobs.Delete(ctx, name)))
}

func (b bucket) Close() error { return b.blobs.Close() }

type bucketDraft struct {
	writer *blob.Writer
	cancel context.CancelFunc
}

func (d bucketDraft) Write(data []byte) (n int, err error) {
	err = d.patiently(func() (err error) {
		n, err = d.writer.Write(data)
		return err
	})
	return n, err
}

// patiently bounds one step of an upload, which as a whole may take any time.
func (d bucketDraft) patiently(step func() error) error {
	timer := time.AfterFunc(patience, d.cancel)
	err := step()
	if !timer.Stop() && err != nil {
		return cloudFault(context.DeadlineExceeded)
	}
	return bucketError(err)
}

func (d bucketDraft) Publish() error {
	defer d.cancel()
	return d.patiently(d.writer.Close)
}

// Discard cancels first, which makes Close give up the upload and report just that.
func (d bucketDraft) Discard() {
	d.cancel()
	_ = d.writer.Close()
}
