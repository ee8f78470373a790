//go:build !nocloud

package store

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"gocloud.dev/blob"
	"google.golang.org/api/googleapi"

	// The drivers register their URL schemes. They are large, so a build may leave them out.
	_ "gocloud.dev/blob/azureblob"
	_ "gocloud.dev/blob/s3blob"
)

func openCloud(ctx context.Context, address *url.URL) (*blob.Bucket, error) {
	if address.Scheme == "gs" {
		return openGoogle(ctx, address)
	}
	return blob.OpenBucket(ctx, address.String())
}

// passingReply reports whether an error is a reply that asks for another attempt.
func passingReply(err error) bool {
	if reply, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		// S3 answers 409 to one of two conditional writes that overlap.
		return passingStatus(reply.HTTPStatusCode()) || reply.HTTPStatusCode() == http.StatusConflict
	}
	if reply, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return passingStatus(reply.StatusCode)
	}
	if reply, ok := errors.AsType[*googleapi.Error](err); ok {
		return passingStatus(reply.Code)
	}
	return false
}

func passingStatus(status int) bool {
	return status == http.StatusTooManyRequests || status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}
