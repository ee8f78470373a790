//go:build !nocloud

package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
)

// openCloud does without gocloud.dev and Google's client. Both link in gRPC,
// whose HTML templates make the linker keep every method of every library.
func openCloud(ctx context.Context, address *url.URL) (objects, error) {
	switch address.Scheme {
	case "s3":
		return openS3(ctx, address)
	case "gs":
		return openGoogle(ctx, address)
	default:
		return openAzure(address)
	}
}

// replyKind returns fs.ErrNotExist, fs.ErrExist or ErrUnavailable for a reply that means so.
func replyKind(err error) error {
	if reply, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		// S3 answers 409 to one of two conditional writes that overlap.
		if reply.HTTPStatusCode() == http.StatusConflict {
			return ErrUnavailable
		}
		return statusKind(reply.HTTPStatusCode())
	}
	if reply, ok := errors.AsType[*azcore.ResponseError](err); ok {
		if bloberror.HasCode(err, bloberror.BlobAlreadyExists) {
			return fs.ErrExist
		}
		return statusKind(reply.StatusCode)
	}
	if reply, ok := errors.AsType[googleError](err); ok {
		return statusKind(reply.status)
	}
	return nil
}

func statusKind(status int) error {
	switch {
	case status == http.StatusNotFound:
		return fs.ErrNotExist
	case status == http.StatusPreconditionFailed:
		return fs.ErrExist
	case status == http.StatusTooManyRequests, status >= http.StatusInternalServerError && status != http.StatusNotImplemented:
		return ErrUnavailable
	default:
		return nil
	}
}

// header returns the value for Range, which is empty for a whole object.
func (s span) header() string {
	if s == (span{}) {
		return ""
	}
	return fmt.Sprintf("bytes=%d-%d", s.offset, s.offset+s.length-1)
}
