//go:build nocloud

package store

import (
	"context"
	"fmt"
	"net/url"

	"gocloud.dev/blob"
)

func openCloud(_ context.Context, address *url.URL) (*blob.Bucket, error) {
	return nil, fmt.Errorf("this build of ctcast cannot reach %s:// locations; build it without the nocloud tag", address.Scheme)
}

func passingReply(error) bool { return false }
