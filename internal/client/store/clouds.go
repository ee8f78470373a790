//go:build !nocloud

package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"
	"golang.org/x/oauth2"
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
		// S3 answers 409 to one of two conditional writes that overlap, and 400 to an upload that stalls.
		refusal, coded := errors.AsType[smithy.APIError](err)
		stalled := coded && refusal.ErrorCode() == "RequestTimeout"
		if stalled || reply.HTTPStatusCode() == http.StatusConflict {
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
	// Whatever else the token service answers, it says nothing of the object.
	if reply, ok := errors.AsType[*oauth2.RetrieveError](err); ok && passingStatus(reply.Response.StatusCode) {
		return ErrUnavailable
	}
	return nil
}

func statusKind(status int) error {
	switch {
	case status == http.StatusNotFound:
		return fs.ErrNotExist
	case status == http.StatusPreconditionFailed:
		return fs.ErrExist
	case passingStatus(status):
		return ErrUnavailable
	default:
		return nil
	}
}

func passingStatus(status int) bool {
	serverFault := status >= http.StatusInternalServerError && status != http.StatusNotImplemented
	return serverFault || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests
}

// header returns the value for Range, which is empty for a whole object.
func (s span) header() string {
	if s == (span{}) {
		return ""
	}
	return fmt.Sprintf("bytes=%d-%d", s.offset, s.offset+s.length-1)
}

// unquoted returns an ETag without the quotes, which only some replies have.
func unquoted(etag string) string { return strings.Trim(etag, `"`) }
