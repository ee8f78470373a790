//go:build !nocloud

package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/blob/driver"
	"gocloud.dev/gcerrors"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	"google.golang.org/api/storage/v1"
)

// googleChunk is how much of an upload is held in memory.
const googleChunk = 8 << 20

// googleBucket is as much of a gocloud driver as bucket uses, on Cloud Storage's
// JSON API. gocloud's own gcsblob links in gRPC's xDS stack, whose start-up
// every command would pay for.
type googleBucket struct {
	objects *storage.ObjectsService
	name    string
}

func openGoogle(ctx context.Context, address *url.URL) (*blob.Bucket, error) {
	if address.RawQuery != "" {
		return nil, errors.New("a gs:// location takes no parameters")
	}
	options := []option.ClientOption{option.WithScopes(storage.DevstorageReadWriteScope)}
	if host := os.Getenv("STORAGE_EMULATOR_HOST"); host != "" {
		if !strings.Contains(host, "://") {
			host = "http://" + host
		}
		options = []option.ClientOption{option.WithEndpoint(strings.TrimSuffix(host, "/") + "/storage/v1/"), option.WithHTTPClient(&http.Client{})}
	}
	service, err := storage.NewService(ctx, options...)
	if err != nil {
		return nil, fmt.Errorf("%w; set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`", err)
	}
	return blob.NewBucket(googleBucket{service.Objects, address.Host}), nil
}

func (g googleBucket) Attributes(ctx context.Context, key string) (*driver.Attributes, error) {
	object, err := g.objects.Get(g.name, key).Context(ctx).Do()
	if err != nil {
		return nil, err
	}
	return &driver.Attributes{Size: int64(object.Size)}, nil
}

func (g googleBucket) ListPaged(ctx context.Context, options *driver.ListOptions) (*driver.ListPage, error) {
	found, err := g.objects.List(g.name).Prefix(options.Prefix).Delimiter(options.Delimiter).
		PageToken(string(options.PageToken)).Context(ctx).Do()
	if err != nil {
		return nil, err
	}
	page := &driver.ListPage{NextPageToken: []byte(found.NextPageToken)}
	for _, object := range found.Items {
		modified, err := time.Parse(time.RFC3339, object.Updated)
		if err != nil {
			return nil, fmt.Errorf("the time of %s: %w", object.Name, err)
		}
		page.Objects = append(page.Objects, &driver.ListObject{Key: object.Name, ModTime: modified})
	}
	for _, prefix := range found.Prefixes {
		page.Objects = append(page.Objects, &driver.ListObject{Key: prefix, IsDir: true})
	}
	slices.SortFunc(page.Objects, func(a, b *driver.ListObject) int { return strings.Compare(a.Key, b.Key) })
	return page, nil
}

// NewRangeReader reads a whole object if the length is negative.
func (g googleBucket) NewRangeReader(ctx context.Context, key string, offset, length int64, _ *driver.ReaderOptions) (driver.Reader, error) {
	call := g.objects.Get(g.name, key).Context(ctx)
	if length >= 0 {
		call.Header().Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))
	}
	reply, err := call.Download() //nolint:bodyclose // Closing the reader closes it.
	if err != nil {
		return nil, err
	}
	return googleReader{reply.Body}, nil
}

func (g googleBucket) NewTypedWriter(ctx context.Context, key, contentType string, options *driver.WriterOptions) (driver.Writer, error) {
	call := g.objects.Insert(g.name, &storage.Object{Name: key, ContentType: contentType}).Context(ctx)
	if options.IfNotExist {
		call.IfGenerationMatch(0)
	}
	content, pipe := io.Pipe()
	w := googleWriter{PipeWriter: pipe, cancelled: ctx.Err, done: make(chan error, 1)}
	go func() {
		_, err := call.Media(content, googleapi.ContentType(contentType), googleapi.ChunkSize(googleChunk)).Do()
		content.CloseWithError(err)
		w.done <- err
	}()
	return w, nil
}

func (g googleBucket) Delete(ctx context.Context, key string, _ *driver.DeleteOptions) error {
	return g.objects.Delete(g.name, key).Context(ctx).Do()
}

func (googleBucket) ErrorCode(err error) gcerrors.ErrorCode {
	reply, ok := errors.AsType[*googleapi.Error](err)
	switch {
	case ok && reply.Code == http.StatusNotFound:
		return gcerrors.NotFound
	case ok && reply.Code == http.StatusPreconditionFailed:
		return gcerrors.FailedPrecondition
	default:
		return gcerrors.Unknown
	}
}

func (googleBucket) Copy(context.Context, string, string, *driver.CopyOptions) error {
	return errors.ErrUnsupported
}

func (googleBucket) SignedURL(context.Context, string, *driver.SignedURLOptions) (string, error) {
	return "", errors.ErrUnsupported
}

func (googleBucket) As(any) bool             { return false }
func (googleBucket) ErrorAs(error, any) bool { return false }
func (googleBucket) Close() error            { return nil }

type googleReader struct{ io.ReadCloser }

func (googleReader) Attributes() *driver.ReaderAttributes { return &driver.ReaderAttributes{} }
func (googleReader) As(any) bool                          { return false }

type googleWriter struct {
	*io.PipeWriter
	cancelled func() error
	done      chan error
}

// Close ends the content with an error after a cancellation, so that half a file is never stored.
func (w googleWriter) Close() error {
	w.CloseWithError(w.cancelled())
	return <-w.done
}
