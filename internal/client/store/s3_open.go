//go:build !nocloud

package store

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

func openS3(ctx context.Context, address *url.URL) (objects, error) {
	p := &parameters{given: address.Query()}
	b := s3Bucket{
		name: &address.Host, kmsKey: unlessEmpty(p.text("kmskeyid")),
		encryption: types.ServerSideEncryption(p.choice("ssetype", "AES256", "aws:kms", "aws:kms:dsse")),
	}
	loading := awsLoading(p)
	addressing := s3Addressing(p)
	role := readAWSRole(p)
	if err := errors.Join(p.check(), role.check()); err != nil {
		return nil, err
	}
	sdk, err := config.LoadDefaultConfig(ctx, loading)
	if err != nil {
		return nil, fmt.Errorf("%w; check the profile and the files in ~/.aws", err)
	}
	if role.arn != "" {
		sdk.Credentials = aws.NewCredentialsCache(role.provider(sts.NewFromConfig(sdk)))
	}
	b.client = s3.NewFromConfig(sdk, addressing)
	return b, nil
}

// awsLoading leaves whatever the location does not say to the SDK's variables and files.
func awsLoading(p *parameters) func(*config.LoadOptions) error {
	const supported, required = "when_supported", "when_required"
	region, profile := p.text("region"), p.text("profile")
	anonymous := p.flag("anonymous")
	dualStack := p.flag("dualstack")
	fips := p.flag("fips")
	calculation, validation := p.choice("request_checksum_calculation", supported, required), p.choice("response_checksum_validation", supported, required)
	var limiter retry.RateLimiter = ratelimit.None
	if capacity := parameter(p, "rate_limiter_capacity", "a number", strconv.Atoi); capacity > 0 {
		limiter = ratelimit.NewTokenRateLimit(uint(capacity))
	}
	return func(o *config.LoadOptions) error {
		o.Region, o.SharedConfigProfile = region, profile
		if anonymous {
			o.Credentials = aws.AnonymousCredentials{}
		}
		if dualStack {
			o.UseDualStackEndpoint = aws.DualStackEndpointStateEnabled
		}
		if fips {
			o.UseFIPSEndpoint = aws.FIPSEndpointStateEnabled
		}
		o.RequestChecksumCalculation = map[string]aws.RequestChecksumCalculation{
			supported: aws.RequestChecksumCalculationWhenSupported, required: aws.RequestChecksumCalculationWhenRequired,
		}[calculation]
		o.ResponseChecksumValidation = map[string]aws.ResponseChecksumValidation{
			supported: aws.ResponseChecksumValidationWhenSupported, required: aws.ResponseChecksumValidationWhenRequired,
		}[validation]
		o.Retryer = func() aws.Retryer {
			return retry.NewStandard(func(standard *retry.StandardOptions) { standard.RateLimiter = limiter })
		}
		return nil
	}
}

func s3Addressing(p *parameters) func(*s3.Options) {
	endpoint := p.text("endpoint")
	accelerate := p.flag("accelerate")
	plain := p.flag("disable_https")
	pathStyle := slices.Contains([]bool{p.flag("use_path_style"), p.flag("s3ForcePathStyle"), p.flag("hostname_immutable")}, true)
	return func(o *s3.Options) {
		if endpoint != "" {
			o.BaseEndpoint = &endpoint
		}
		o.UsePathStyle = pathStyle
		o.UseAccelerate = accelerate
		o.EndpointOptions.DisableHTTPS = plain
		// A part of an object never has a checksum.
		o.DisableLogOutputChecksumValidationSkipped = true
	}
}

// awsRole is a role to assume with the credentials that the SDK finds, or with a token.
type awsRole struct {
	arn, session, externalID, tokenFile string
	duration                            time.Duration
}

func readAWSRole(p *parameters) awsRole {
	return awsRole{
		arn: p.text("role"), session: p.text("role_session_name"), externalID: p.text("role_external_id"),
		tokenFile: p.text("web_identity_token_file"), duration: parameter(p, "role_duration", "a duration such as 1h", time.ParseDuration),
	}
}

func (r awsRole) check() error {
	switch {
	case r.arn == "" && r != awsRole{}:
		return errors.New("the location describes a role without naming it; add the parameter role with its ARN")
	case r.tokenFile != "" && r.externalID != "":
		return errors.New("a web identity has no external id; remove role_external_id or web_identity_token_file")
	default:
		return nil
	}
}

func (r awsRole) provider(client *sts.Client) aws.CredentialsProvider {
	if r.tokenFile != "" {
		return stscreds.NewWebIdentityRoleProvider(client, r.arn, stscreds.IdentityTokenFile(r.tokenFile), func(o *stscreds.WebIdentityRoleOptions) {
			o.RoleSessionName, o.Duration = r.session, r.duration
		})
	}
	return stscreds.NewAssumeRoleProvider(client, r.arn, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = r.session
		o.Duration = r.duration
		o.ExternalID = unlessEmpty(r.externalID)
	})
}
