//go:build !nocloud

package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	msk "github.com/twmb/franz-go/pkg/sasl/aws"

	"github.com/ctcast/ctcast/internal/client/credential"
)

// iamLogin signs with whatever credentials the AWS SDK finds.
func iamLogin() (*login, error) {
	sdk, err := config.LoadDefaultConfig(context.Background(), config.WithCredentialsCacheOptions(func(cache *aws.CredentialsCacheOptions) {
		cache.ExpiryWindow = 2 * time.Minute
	}))
	if err != nil {
		return nil, fmt.Errorf("--kafka-sasl msk-iam: %w; check AWS_PROFILE and the files in ~/.aws", err)
	}
	l := &login{presents: "the AWS credentials", remedy: "check that they are current, and that their policy allows kafka-cluster:Connect"}
	l.renew = func() {
		if cache, ok := sdk.Credentials.(*aws.CredentialsCache); ok {
			cache.Invalidate()
		}
	}
	l.mechanism = msk.ManagedStreamingIAM(func(ctx context.Context) (msk.Auth, error) {
		const timeout = 10 * time.Second
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		found, err := sdk.Credentials.Retrieve(ctx)
		if err != nil {
			return msk.Auth{}, credential.TemporaryIf(l.accepted.Load(), credential.Permanent(
				"found no AWS credentials for --kafka-sasl msk-iam (%s); attach a role, or set AWS_PROFILE or AWS_ACCESS_KEY_ID", err))
		}
		return msk.Auth{AccessKey: found.AccessKeyID, SecretKey: found.SecretAccessKey, SessionToken: found.SessionToken, UserAgent: "ctcast"}, nil
	})
	return l, nil
}
