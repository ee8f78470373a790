//go:build nocloud

package store

import (
	"context"
	"fmt"
	"net/url"
)

func openCloud(_ context.Context, address *url.URL) (objects, error) {
	return nil, fmt.Errorf("this build of ctcast cannot reach %s:// locations; build it without the nocloud tag", address.Scheme)
}

func replyKind(error) error { return nil }
