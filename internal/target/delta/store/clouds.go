//go:build !nocloud

package store

import (
	"errors"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"google.golang.org/api/googleapi"

	// The drivers register their URL schemes. They are large, so a build may leave them out.
	_ "gocloud.dev/blob/azureblob"
	_ "gocloud.dev/blob/gcsblob"
	_ "gocloud.dev/blob/s3blob"
)

// httpStatus returns the status of the reply that an error reports, or 0.
func httpStatus(err error) int {
	if reply, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		return reply.HTTPStatusCode()
	}
	if reply, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return reply.StatusCode
	}
	if reply, ok := errors.AsType[*googleapi.Error](err); ok {
		return reply.Code
	}
	return 0
}
